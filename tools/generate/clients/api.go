package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// api is what the templates are given: the routes, and the records that they use.
type api struct {
	Routes  []route
	Records []*record

	schemas map[string]*schema
}

type route struct {
	Name, Doc, Method, Path string
	// PathParams are in the path's order.
	PathParams []string
	// Input is the body if HasBody, and else the query. It is nil if the route takes neither.
	Input   *record
	HasBody bool
	Output  *record
}

type record struct {
	Name, Doc string
	Fields    []field
	// Request is true of what a client sends. Patch is true of the body of a PATCH.
	Request, Patch bool
	// Nested is true if another record holds this one.
	Nested bool
}

type field struct {
	Name, Doc string
	Required  bool
	Schema    *schema
}

var pathParam = regexp.MustCompile(`\{(\w+)\}`)

func readAPI(file string) (*api, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var doc document
	if err := yaml.Unmarshal(text, &doc); err != nil {
		return nil, err
	}
	a := &api{schemas: doc.Components.Schemas}
	for _, path := range doc.Paths {
		for _, method := range path.value {
			if err := a.addRoute(strings.ToUpper(method.name), path.name, method.value); err != nil {
				return nil, fmt.Errorf("%s %s: %w", method.name, path.name, err)
			}
		}
	}
	slices.SortFunc(a.Routes, func(x, y route) int { return cmp.Compare(x.Name, y.Name) })
	slices.SortFunc(a.Records, func(x, y *record) int { return cmp.Compare(x.Name, y.Name) })
	return a, nil
}

func (a *api) addRoute(method, path string, op operation) error {
	r := route{Name: op.ID, Doc: strings.TrimSpace(op.Summary + ". " + op.Description), Method: method, Path: path}
	for _, match := range pathParam.FindAllStringSubmatch(path, -1) {
		r.PathParams = append(r.PathParams, match[1])
	}
	query := &record{Name: op.ID + "Request", Doc: "The query of " + method + " " + path + ".", Request: true}
	for _, p := range op.Parameters {
		if p.In == "query" {
			query.Fields = append(query.Fields, field{p.Name, p.Description, p.Required, p.Schema})
		}
	}
	switch body := op.RequestBody.json(); {
	case body != nil && len(query.Fields) > 0:
		return fmt.Errorf("%s has both a body and a query", op.ID)
	case body != nil:
		r.Input, r.HasBody = a.record(body.record(), true), true
		r.Input.Patch = method == http.MethodPatch
	case len(query.Fields) > 0:
		r.Input, a.Records = query, append(a.Records, query)
	}
	answer := op.Responses[0].value.json()
	if answer == nil || answer.record() == "" {
		return fmt.Errorf("the first answer of %s is not a JSON component", op.ID)
	}
	r.Output = a.record(answer.record(), false)
	a.Routes = append(a.Routes, r)
	return nil
}

// record returns a component. The first time, it adds it and those that it holds.
func (a *api) record(name string, request bool) *record {
	if i := slices.IndexFunc(a.Records, func(r *record) bool { return r.Name == name }); i >= 0 {
		return a.Records[i]
	}
	source := a.schemas[name]
	r := &record{Name: name, Doc: source.Description, Request: request}
	a.Records = append(a.Records, r)
	for _, p := range source.Properties {
		r.Fields = append(r.Fields, field{p.name, p.value.Description, slices.Contains(source.Required, p.name), p.value})
		for s := p.value; s != nil; s = s.element() {
			if s.record() != "" {
				a.record(s.record(), request).Nested = true
			}
		}
	}
	return r
}

// Only returns the fields that are required, or those that are not.
func (r *record) Only(required bool) []field {
	return slices.DeleteFunc(slices.Clone(r.Fields), func(f field) bool { return f.Required != required })
}

func (r *record) has(name string) bool {
	return r != nil && slices.ContainsFunc(r.Fields, func(f field) bool { return f.Name == name })
}

// pages describes a route's iterator.
type pages struct {
	// Name is the iterator's, Field the list's in the answer, and Item the record's in that list.
	// If the answer has several lists, Field is "" and the items are whole pages.
	Name, Field, Item string
}

// Pages returns nil unless the route answers in pages.
func (r route) Pages() *pages {
	if !r.Input.has("offset") || !r.Output.has("next_offset") {
		return nil
	}
	p := &pages{Name: "Iter" + strings.TrimPrefix(r.Name, "List"), Item: r.Output.Name}
	lists := slices.DeleteFunc(slices.Clone(r.Output.Fields), func(f field) bool {
		return f.Schema.kind() != kindList || f.Schema.Items.record() == ""
	})
	if len(lists) == 1 {
		p.Field, p.Item = lists[0].Name, lists[0].Schema.Items.record()
	}
	return p
}

// LongPoll reports whether the server may hold the request back on purpose.
func (r route) LongPoll() bool { return r.Input.has("wait") }
