package publish

import (
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
)

// verdict is what one schema said of an event. The zero value is right for a type without a schema.
type verdict struct {
	schema    *view.Schema
	violation error
}

// conform checks the event against its type's schema, unless it has that schema's verdict already.
func (e *event) conform(schemas view.Schemas) {
	schema := schemas[e.sent.GetType()]
	if schema == e.verdict.schema {
		return
	}
	e.verdict = verdict{schema: schema}
	if schema != nil {
		e.verdict.violation = schema.Check(e.sent.GetData())
	}
}

// refusal is nil for an event that fits its schema.
func (v verdict) refusal(eventType string) *fault.Error {
	if v.violation == nil {
		return nil
	}
	return fault.New(fault.SchemaViolation, "data: does not fit the schema of %s: %v", eventType, v.violation)
}
