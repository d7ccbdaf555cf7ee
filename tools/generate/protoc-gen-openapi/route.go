package main

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
)

var pathVariable = regexp.MustCompile(`\{(\w+)[^}]*\}`)

// addRoutes adds every method that has an HTTP rule, under its service's tag.
func addRoutes(document *object, files []*protogen.File) error {
	known, tags := schemas{document.child("components").child("schemas")}, takeTags(document)
	for _, file := range files {
		for _, service := range file.Services {
			for _, method := range service.Methods {
				rule := proto.GetExtension(method.Desc.Options(), annotations.E_Http).(*annotations.HttpRule)
				if rule == nil {
					continue
				}
				tag, ok := tags[service.GoName]
				if !ok {
					return fmt.Errorf("%s has routes: name it under one of the base document's tags", service.GoName)
				}
				r := newRoute(method, rule)
				operation, err := r.operation(tag, known)
				if err != nil {
					return fmt.Errorf("%s: %w", method.Desc.FullName(), err)
				}
				document.child("paths").child(r.path).set(r.verb, operation)
			}
		}
	}
	return nil
}

// takeTags returns each service's tag, and removes the lists of services, which are not OpenAPI.
func takeTags(document *object) map[string]string {
	byService := map[string]string{}
	for _, item := range document.values["tags"].([]any) {
		tag := item.(*object)
		for _, service := range tag.values["services"].([]any) {
			byService[service.(string)] = tag.values["name"].(string)
		}
		tag.remove("services")
	}
	return byService
}

type route struct {
	method      *protogen.Method
	verb, path  string
	inPath      []string
	hasBody     bool
	role, scope string
}

func newRoute(method *protogen.Method, rule *annotations.HttpRule) route {
	reflected := rule.ProtoReflect()
	verb := reflected.WhichOneof(reflected.Descriptor().Oneofs().ByName("pattern"))
	template := reflected.Get(verb).String()
	r := route{method: method, verb: string(verb.Name()), path: pathVariable.ReplaceAllString(template, "{$1}"), hasBody: rule.GetBody() != ""}
	for _, variable := range pathVariable.FindAllStringSubmatch(template, -1) {
		r.inPath = append(r.inPath, variable[1])
	}
	r.role, r.scope = accessOf(method)
	return r
}

func (r route) operation(tag string, known schemas) (*object, error) {
	security, err := r.security()
	if err != nil {
		return nil, err
	}
	summary, more, _ := strings.Cut(prose(r.method.Comments), ". ")
	if r.scope != "" { // viewers show the scopes of OAuth only
		more = strings.TrimSpace(more + " A workspace key needs the scope `" + r.scope + "`.")
	}
	operation := newObject().set("operationId", r.method.GoName).set("tags", []string{tag}).
		set("summary", strings.TrimSuffix(summary, ".")).describe(more).set("security", security)

	var inBody []*protogen.Field
	for _, field := range members(r.method.Input) {
		switch {
		case slices.Contains(r.inPath, string(field.Desc.Name())):
			operation.add("parameters", parameter(field, "path", known).set("required", true))
		case r.hasBody:
			inBody = append(inBody, field)
		default:
			operation.add("parameters", parameter(field, "query", known))
		}
	}
	if r.role == "ROLE_WORKSPACE" || slices.Contains([]string{"EraseEvent", "EraseSubject", "Export"}, r.method.GoName) {
		operation.add("parameters", ref("parameters", "Workspace"))
	}
	switch {
	case r.verb != "post":
	case r.role != "ROLE_PUBLISHER":
		operation.add("parameters", ref("parameters", "IdempotencyKey"))
	case r.method.Parent.GoName == "PublishService":
		operation.add("parameters", ref("parameters", "PublishIdempotencyKey"))
	}
	if len(inBody) > 0 {
		operation.set("requestBody", content(known.message(r.method.Input, inBody, request)).set("required", slices.ContainsFunc(inBody, mustBeSent)))
	}
	return operation.set("responses", r.responses(known)), nil
}

func parameter(field *protogen.Field, in string, known schemas) *object {
	return newObject().set("name", field.Desc.Name()).set("in", in).describe(prose(field.Comments)).set("schema", known.value(field, request))
}

func content(schema *object) *object {
	holder := newObject()
	holder.child("content").child("application/json").set("schema", schema)
	return holder
}

// security lists the keys that the route admits. Any one of them will do.
func (r route) security() ([]*object, error) {
	key := func(name string, scopes ...string) *object {
		return newObject().set(name, append([]string{}, scopes...))
	}
	switch r.role {
	case "ROLE_ANYONE":
		return []*object{}, nil
	case "ROLE_OPERATOR":
		return []*object{key("operatorKey")}, nil
	case "ROLE_PUBLISHER":
		return []*object{key("publisherKey"), key("operatorKey")}, nil
	case "ROLE_WORKSPACE":
		return []*object{key("workspaceKey", r.scope), key("operatorKey")}, nil
	case "ROLE_OPERATOR_OR_WORKSPACE":
		return []*object{key("workspaceKey"), key("operatorKey")}, nil
	default:
		return nil, fmt.Errorf("no API key has the role %q; set the access option", r.role)
	}
}

func (r route) responses(known schemas) *object {
	status := http.StatusOK
	if declared, ok := option(r.method.Desc, "success_status"); ok {
		status = int(declared.Int())
	}
	success := content(known.message(r.method.Output, members(r.method.Output), answer)).describe(http.StatusText(status) + ".")
	responses := newObject().set(strconv.Itoa(status), success)
	for _, refusal := range []struct {
		status   int
		possible bool
	}{
		{http.StatusBadRequest, true},
		{http.StatusUnauthorized, true},
		{http.StatusForbidden, true},
		{http.StatusNotFound, true},
		{http.StatusConflict, r.verb != "get"},
		{http.StatusRequestEntityTooLarge, r.hasBody},
		{http.StatusUnsupportedMediaType, r.hasBody},
		{http.StatusUnprocessableEntity, r.hasBody},
		{http.StatusTooManyRequests, strings.HasSuffix(r.role, "WORKSPACE")},
		{http.StatusInternalServerError, true},
		{http.StatusServiceUnavailable, true},
	} {
		if refusal.possible {
			responses.set(strconv.Itoa(refusal.status), ref("responses", "Problem"+strconv.Itoa(refusal.status)))
		}
	}
	return responses
}
