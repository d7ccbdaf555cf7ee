package apijson

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// MergeQuery sets a message's scalar fields from a URL's query. A field that is
// set already came from the path, and is no parameter. An empty value means
// unset. Its errors are *fault.Error.
func MergeQuery(query url.Values, message proto.Message) error {
	reflected := message.ProtoReflect()
	parameters := slices.DeleteFunc(slices.Clone(planOf(reflected).fields), func(f *field) bool {
		return f.scalar == nil || f.IsMap() || reflected.Has(f.FieldDescriptor)
	})
	for _, name := range slices.Sorted(maps.Keys(query)) {
		i := slices.IndexFunc(parameters, func(f *field) bool { return f.name == name })
		if i < 0 {
			return unknown("query parameter", parameters).inMember(name).fault()
		}
		if refused := setParameter(reflected, parameters[i], query[name]); refused != nil {
			return refused.inMember(name).fault()
		}
	}
	return nil
}

func setParameter(message protoreflect.Message, f *field, texts []string) *refusal {
	if len(texts) > 1 && !f.IsList() {
		return repeated()
	}
	for _, text := range texts {
		if text == "" {
			continue
		}
		value, ok := f.scalar.parse(text)
		if !ok && f.Message() != nil {
			// The + of a time's offset arrives as a space unless it was escaped.
			value, ok = f.scalar.parse(strings.ReplaceAll(text, " ", "+"))
		}
		switch {
		case !ok:
			return invalid("must be %s", f.scalar.wanted)
		case f.IsList():
			message.Mutable(f.FieldDescriptor).List().Append(value)
		default:
			message.Set(f.FieldDescriptor, value)
		}
	}
	return nil
}

// Query is the reverse of MergeQuery: it returns a message's scalar fields that are set.
func Query(message proto.Message) url.Values {
	reflected, query := message.ProtoReflect(), url.Values{}
	for _, f := range planOf(reflected).fields {
		switch value := reflected.Get(f.FieldDescriptor); {
		case f.scalar == nil || f.IsMap() || !reflected.Has(f.FieldDescriptor):
		case f.IsList():
			for i := range value.List().Len() {
				query.Add(f.name, f.scalar.format(value.List().Get(i)))
			}
		default:
			query.Set(f.name, f.scalar.format(value))
		}
	}
	return query
}
