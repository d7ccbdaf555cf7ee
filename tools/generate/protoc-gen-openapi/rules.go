package main

import (
	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
)

// defaultItemLimit is internal/apijson's bound on a list or map without the item_limit option.
const defaultItemLimit = 1000

func rulesOf(field *protogen.Field) *validate.FieldRules {
	return proto.GetExtension(field.Desc.Options(), validate.E_Field).(*validate.FieldRules)
}

// mustBeSent reports whether a request without the field is refused.
func mustBeSent(field *protogen.Field) bool {
	rules := rulesOf(field)
	if rules.GetRequired() || flagged(field, "always_set") {
		return true
	}
	// Without presence, a field that is left out is judged by its zero value.
	if field.Desc.HasPresence() || rules.GetIgnore() != validate.Ignore_IGNORE_UNSPECIFIED {
		return false
	}
	text := rules.GetString()
	return len(text.GetIn()) > 0 || text.GetMinLen() > 0 || rules.GetBool().GetConst() || rules.GetRepeated().GetMinItems() > 0
}

// limit adds the bounds that the JSON decoder puts on a request's lists and maps.
func limit(schema *object, field *protogen.Field) {
	most := int64(defaultItemLimit)
	if declared, ok := option(field.Desc, "item_limit"); ok {
		most = declared.Int()
	}
	switch {
	case field.Desc.IsMap():
		schema.set("maxProperties", most)
	case field.Desc.IsList():
		schema.set("maxItems", most)
	}
	if flagged(field, "not_empty") {
		schema.set("minItems", 1)
	}
}

// constrain adds protovalidate's rules, as far as JSON Schema can say them.
func constrain(schema *object, rules *validate.FieldRules) {
	when := func(has bool, keyword string, value any) {
		if has {
			schema.set(keyword, value)
		}
	}
	text, list, entries := rules.GetString(), rules.GetRepeated(), rules.GetMap()
	for _, value := range text.GetIn() {
		schema.add("enum", value)
	}
	when(rules.GetRequired() && schema.values["type"] == "string" && schema.values["format"] == nil, "minLength", 1)
	when(text.HasMinLen(), "minLength", text.GetMinLen())
	when(text.HasMaxBytes(), "maxLength", text.GetMaxBytes()) // exact for ASCII
	when(text.HasMaxLen(), "maxLength", text.GetMaxLen())
	when(text.HasPattern(), "pattern", text.GetPattern())
	when(text.GetEmail(), "format", "email")
	when(rules.GetBool().HasConst(), "const", rules.GetBool().GetConst())
	when(rules.GetInt32().HasGte(), "minimum", rules.GetInt32().GetGte())
	when(rules.GetInt32().HasLte(), "maximum", rules.GetInt32().GetLte())
	when(rules.GetInt64().HasGte(), "minimum", rules.GetInt64().GetGte())
	when(rules.GetInt64().HasLte(), "maximum", rules.GetInt64().GetLte())
	when(list.HasMinItems(), "minItems", list.GetMinItems())
	when(list.HasMaxItems(), "maxItems", list.GetMaxItems())
	when(entries.HasMaxPairs(), "maxProperties", entries.GetMaxPairs())
	if list.HasItems() {
		constrain(schema.child("items"), list.GetItems())
	}
	if entries.HasKeys() {
		constrain(schema.child("propertyNames"), entries.GetKeys())
	}
	if entries.HasValues() {
		constrain(schema.child("additionalProperties"), entries.GetValues())
	}
}
