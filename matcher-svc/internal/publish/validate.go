package publish

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	maxSubjectBytes  = 1024
	maxRevisionBytes = 256
	maxDataBytes     = 1 << 20
	maxDataDepth     = 100
)

// validate returns nil, or a refusal that starts with the name of the field.
// NUL in text and times out of range have been refused by the request interceptor.
func validate(req *postriderv1.PublishRequest) *fault.Error {
	switch {
	case !ident.ValidEventType(req.GetType()):
		return fault.Invalid("type: %s", ident.EventTypeRule)
	case req.WorkspaceId == nil && !req.GetBroadcast():
		return fault.Invalid("workspace_id: name the workspace that the event is for, or set broadcast to true to offer it to all")
	case req.WorkspaceId != nil && req.GetBroadcast():
		return fault.Invalid("workspace_id: cannot go with broadcast; send only one of the two")
	case req.WorkspaceId != nil && !ident.Valid(req.GetWorkspaceId()):
		return fault.Invalid("workspace_id: %s", ident.Rule)
	case req.Id != nil && !ident.Valid(req.GetId()):
		return fault.Invalid("id: %s", ident.Rule)
	case req.Subject != nil && (req.GetSubject() == "" || len(req.GetSubject()) > maxSubjectBytes):
		return fault.Invalid("subject: must be 1 to %d bytes, or left out", maxSubjectBytes)
	case req.Revision != nil && (req.GetRevision() == "" || len(req.GetRevision()) > maxRevisionBytes):
		return fault.Invalid("revision: must be 1 to %d bytes, or left out", maxRevisionBytes)
	case req.Revision != nil && req.Subject == nil:
		return fault.Invalid("revision: needs a subject, to say what it is a revision of")
	}
	return ValidateData(req.GetData())
}

// ValidateData returns nil if data may be an event's, or else a refusal that starts with "data".
func ValidateData(data jsontext.Value) *fault.Error {
	switch {
	case len(data) > maxDataBytes:
		return fault.New(fault.TooLarge, "data: is %d bytes; the most is 1 MiB (%d)", len(data), maxDataBytes)
	case data.Kind() != '{':
		return fault.Invalid(`data: must be a JSON object, such as {"order": 7}`)
	case !utf8.Valid(data):
		return fault.Invalid("data: must be valid UTF-8")
	}
	// Most payloads have too few brackets to be too deep, which spares them the slower walk.
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= maxDataDepth && data.IsValid(jsonGrammar()...) {
		return nil
	}
	return walkData(data)
}

// jsonGrammar admits all that RFC 8259 does. The second option is for escapes of lone surrogates.
func jsonGrammar() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
}

// walkData reads token by token, to measure the depth and to place a syntax error.
func walkData(data []byte) *fault.Error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsonGrammar()...)
	for {
		if _, err := decoder.ReadToken(); err != nil {
			return fault.Invalid("data: is not valid JSON after byte %d", decoder.InputOffset())
		}
		if decoder.StackDepth() > maxDataDepth {
			return fault.Invalid("data: is nested more than %d levels deep; flatten it", maxDataDepth)
		}
		if decoder.StackDepth() == 0 {
			break
		}
	}
	end := decoder.InputOffset()
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return fault.Invalid("data: must be one JSON object, but goes on after byte %d", end)
	}
	return nil
}

// schemaResult is what one schema said of an event. The zero value is right for a type without a schema.
type schemaResult struct {
	schema    *view.Schema
	violation error
}

// checkSchema checks the event against its type's schema, unless it has that schema's result already.
func (e *event) checkSchema(schemas view.Schemas) {
	schema := schemas[e.sent.GetType()]
	if schema == e.schemaResult.schema {
		return
	}
	e.schemaResult = schemaResult{schema: schema}
	if schema != nil {
		e.schemaResult.violation = schema.Check(e.sent.GetData())
	}
}

// refusal is nil for an event that fits its schema.
func (v schemaResult) refusal(eventType string) *fault.Error {
	if v.violation == nil {
		return nil
	}
	return fault.New(fault.SchemaViolation, "data: does not fit the schema of %s: %v", eventType, v.violation)
}
