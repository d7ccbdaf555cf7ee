package main

import (
	"path"
	"slices"

	"go.yaml.in/yaml/v3"
)

// document is the part of OpenAPI that protoc-gen-openapi writes. It is read as YAML, which keeps members in order.
type document struct {
	Paths      ordered[ordered[operation]]
	Components struct{ Schemas map[string]*schema }
}

type operation struct {
	ID                   string `yaml:"operationId"`
	Summary, Description string
	Parameters           []struct {
		Name, In, Description string
		Required              bool
		Schema                *schema
	}
	RequestBody content `yaml:"requestBody"`
	Responses   ordered[content]
}

type content struct {
	Content map[string]struct{ Schema *schema }
}

func (c content) json() *schema { return c.Content["application/json"].Schema }

type schema struct {
	Ref                 string    `yaml:"$ref"`
	AnyOf               []*schema `yaml:"anyOf"`
	Type                typeNames
	Format, Description string
	Duration            bool `yaml:"x-duration"`
	Enum                []*string
	Items               *schema
	Properties          ordered[*schema]
	Required            []string
	// Additional is false, or the schema of a map's values.
	Additional yaml.Node `yaml:"additionalProperties"`
}

// kind is what a schema means to a client, apart from null.
type kind int

const (
	kindJSON kind = iota // the caller's own JSON, such as an event's data
	kindRecord
	kindList
	kindMap
	kindString
	kindTime
	kindDuration
	kindBool
	kindInt32
	kindInt64
	kindFloat
	kindDecimal
)

func (s *schema) kind() kind {
	if s.record() != "" {
		return kindRecord
	}
	types := s.Type.withoutNull()
	if len(types) != 1 {
		return kindJSON
	}
	switch name := types[0]; {
	case name == "array" && s.Items != nil:
		return kindList
	case name == "object" && s.element() != nil:
		return kindMap
	case name == "string" && s.Format == "date-time":
		return kindTime
	case name == "string" && s.Duration:
		return kindDuration
	case name == "string":
		return kindString
	case name == "boolean":
		return kindBool
	case name == "integer" && s.Format == "int32":
		return kindInt32
	case name == "integer":
		return kindInt64
	case name == "number" && s.Format == "double":
		return kindFloat
	case name == "number":
		return kindDecimal
	default:
		return kindJSON
	}
}

// record returns the name of the component that the schema refers to, or "".
func (s *schema) record() string {
	switch {
	case s.Ref != "":
		return path.Base(s.Ref)
	case len(s.AnyOf) > 0:
		return s.AnyOf[0].record()
	default:
		return ""
	}
}

// element returns the schema of a list's items or a map's values, or nil.
func (s *schema) element() *schema {
	var values schema
	if s.Additional.Kind == yaml.MappingNode && s.Additional.Decode(&values) == nil {
		return &values
	}
	return s.Items
}

func (s *schema) nullable() bool {
	return slices.Contains(s.Type, "null") || slices.ContainsFunc(s.AnyOf, (*schema).nullable)
}

// typeNames is a schema's type, which is one name or a list of them.
type typeNames []string

func (t *typeNames) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*t = typeNames{node.Value}
		return nil
	}
	return node.Decode((*[]string)(t))
}

func (t typeNames) withoutNull() []string {
	return slices.DeleteFunc(slices.Clone(t), func(name string) bool { return name == "null" })
}

// ordered is an object's members.
type ordered[T any] []member[T]

type member[T any] struct {
	name  string
	value T
}

func (o *ordered[T]) UnmarshalYAML(node *yaml.Node) error {
	for pair := range slices.Chunk(node.Content, 2) {
		next := member[T]{name: pair[0].Value}
		if err := pair[1].Decode(&next.value); err != nil {
			return err
		}
		*o = append(*o, next)
	}
	return nil
}
