package main

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// direction matters because a request may leave out what an answer always has.
type direction int

const (
	request direction = iota
	answer
)

// schemas is the document's components.schemas.
type schemas struct{ byName *object }

// members returns the fields that JSON has.
func members(message *protogen.Message) []*protogen.Field {
	return slices.DeleteFunc(slices.Clone(message.Fields), func(field *protogen.Field) bool {
		return field.Desc.Name() == "update_mask" || field.Desc.Name() == "unreadable"
	})
}

// message declares an object with the given fields, and returns a reference to it.
func (s schemas) message(message *protogen.Message, fields []*protogen.Field, way direction) *object {
	name := message.GoIdent.GoName
	if way == request && !strings.HasSuffix(name, "Request") {
		name += "Input"
	}
	if s.byName.values[name] != nil {
		return ref("schemas", name)
	}
	schema := s.byName.child(name).set("type", "object").describe(prose(message.Comments))
	for _, field := range fields {
		member := s.value(field, way)
		if nullable(field, way) {
			member = orNull(member)
		}
		schema.child("properties").set(string(field.Desc.Name()), member.describe(prose(field.Comments)))
		if way == request && mustBeSent(field) || way == answer && !flagged(field, "omit_unset") {
			schema.add("required", field.Desc.Name())
		}
	}
	if way == request { // answers stay open, so that a client survives a new field
		schema.set("additionalProperties", false)
	}
	return ref("schemas", name)
}

func nullable(field *protogen.Field, way direction) bool {
	if way == request {
		return field.Desc.HasPresence() && !mustBeSent(field) || flagged(field, "by_entry")
	}
	mayBeUnset := field.Desc.HasPresence() || flagged(field, "not_empty") || flagged(field, "empty_is_null")
	return mayBeUnset && !flagged(field, "omit_unset") && !flagged(field, "always_set")
}

func orNull(schema *object) *object {
	if values, ok := schema.values["enum"].([]any); ok {
		schema.set("enum", append(values, nil))
	}
	switch kind := schema.values["type"].(type) {
	case string:
		return schema.set("type", []string{kind, "null"})
	case []string:
		return schema.set("type", append(kind, "null"))
	default:
		return newObject().set("anyOf", []*object{schema, typed("null")})
	}
}

// value returns the schema of a field that is set.
func (s schemas) value(field *protogen.Field, way direction) *object {
	var schema *object
	switch {
	case flagged(field, "by_entry"):
		schema = typed("object").set("additionalProperties", orNull(s.item(field.Message.Fields[1], way)))
	case field.Desc.IsMap():
		schema = typed("object").set("additionalProperties", s.item(field.Message.Fields[1], way))
	case field.Desc.IsList():
		schema = typed("array").set("items", s.item(field, way))
	default:
		schema = s.item(field, way)
	}
	if way == request {
		limit(schema, field)
	}
	constrain(schema, rulesOf(field))
	return schema
}

func (s schemas) item(field *protogen.Field, way direction) *object {
	if flagged(field, "raw_json") {
		if declared, ok := option(field.Desc, "json_type"); ok {
			return newObject().set("type", strings.Split(declared.String(), " or "))
		}
		return typed("object")
	}
	switch field.Desc.Kind() {
	case protoreflect.StringKind, protoreflect.EnumKind:
		return typed("string")
	case protoreflect.BytesKind:
		return typed("string").set("contentEncoding", "base64")
	case protoreflect.BoolKind:
		return typed("boolean")
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return typed("number").set("format", "double")
	case protoreflect.Int32Kind:
		return typed("integer").set("format", "int32")
	case protoreflect.MessageKind:
		switch field.Message.Desc.FullName() {
		case "google.protobuf.Timestamp":
			return typed("string").set("format", "date-time")
		case "google.protobuf.Duration":
			return typed("string").set("examples", []string{"90s"}).set("x-duration", true) // the format "duration" is ISO 8601
		}
		return s.message(field.Message, members(field.Message), way)
	default:
		return typed("integer").set("format", "int64")
	}
}

func typed(kind string) *object { return newObject().set("type", kind) }
