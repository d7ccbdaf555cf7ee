package view

import (
	"bytes"
	"fmt"
	"maps"

	"github.com/postrider-dev/postrider/internal/eventschema"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Schemas holds the schema of each event type that has one. It never changes, so any
// goroutine may read it. A type keeps the same *Schema for as long as its text stays the same.
type Schemas map[string]*Schema

// Schema is what the data of one event type must fit.
type Schema struct {
	source   []byte
	compiled *eventschema.Schema
	// unusable stops only this type's events. Failing the feed for it would stop them all.
	unusable error
}

// Check returns nil if data fits, or else says where it does not.
func (s *Schema) Check(data []byte) error {
	if s.unusable != nil {
		return fmt.Errorf("the schema cannot be used, so put the event type again: %w", s.unusable)
	}
	return s.compiled.Check(data)
}

// with returns a copy that has the changes.
func (s Schemas) with(changes []*peerv1.EventType) Schemas {
	next := Schemas{}
	maps.Copy(next, s)
	for _, eventType := range changes {
		name, source := eventType.GetName(), eventType.GetSchema()
		if len(source) == 0 {
			delete(next, name)
		} else if old := next[name]; old == nil || !bytes.Equal(old.source, source) {
			compiled, err := eventschema.Compile(source)
			next[name] = &Schema{source: source, compiled: compiled, unusable: err}
		}
	}
	return next
}
