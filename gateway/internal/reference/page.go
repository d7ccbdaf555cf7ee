package reference

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"slices"
	"strings"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
)

// contentSecurityPolicy admits the page's own style sheet, and nothing else.
func contentSecurityPolicy() string {
	sum := sha256.Sum256([]byte(pageCSS))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

type page struct {
	Title            string
	Introduction     []string
	Style            template.CSS
	CatalogueMissing bool
	Keys             []field
	Groups           []group
	Problem          table
	Refusals         []refusal
	Headers          []field
	Forms            []table
	Webhooks         []webhook
}

type group struct {
	Name, Description string
	Routes            []route
}

type route struct {
	ID, Method, Path, Summary, Description string
	Keys                                   []string
	Parameters, Body, Answer               []field
	Status                                 string
	Refusals                               []string
}

type refusal struct {
	Status, Description string
	Codes               []string
}

type table struct {
	Name, Description string
	Fields            []field
}

type webhook struct {
	Name, Summary, Description string
	Fields                     []field
	Example, Schema            string
}

func render(document *node, catalogueMissing bool) ([]byte, error) {
	layout, err := template.New("page").Funcs(template.FuncMap{"spans": spans, "segments": segments}).Parse(pageHTML)
	if err != nil {
		return nil, err
	}
	r, schemas := reader{document}, document.get("components", "schemas")
	p := page{
		Title:            document.get("info", "title").text(),
		Introduction:     strings.Split(document.get("info", "description").text(), "\n\n"),
		Style:            template.CSS(pageCSS), //nolint:gosec // an embedded file
		CatalogueMissing: catalogueMissing,
		Groups:           r.groups(),
		Problem:          r.table(schemas.get("Problem")),
		Headers:          r.parameters(document.get("webhooks", modelEvent, "post")),
	}
	for name, scheme := range document.get("components", "securitySchemes").members() {
		p.Keys = append(p.Keys, field{Name: keyName(name), Description: scheme.get("description").text()})
	}
	for name, response := range document.get("components", "responses").members() {
		codes := response.get("content", "application/problem+json", "schema", "properties", "code", "enum")
		p.Refusals = append(p.Refusals, refusal{strings.TrimPrefix(name, "Problem"), response.get("description").text(), texts(codes)})
	}
	for _, form := range bodyOf(document.get("webhooks", modelEvent, "post", "requestBody")).get("anyOf").items() {
		if form := r.resolve(form); form.get("title") != nil {
			p.Forms = append(p.Forms, r.table(form))
		}
	}
	for name, item := range document.get("webhooks").members() {
		p.Webhooks = append(p.Webhooks, r.webhook(name, item.get("post")))
	}
	var out bytes.Buffer
	err = layout.Execute(&out, p)
	return out.Bytes(), err
}

// reader turns parts of the document into what the page shows.
type reader struct{ document *node }

func (r reader) groups() []group {
	byTag := map[string][]route{}
	for path, item := range r.document.get("paths").members() {
		for method, operation := range item.members() {
			for _, tag := range texts(operation.get("tags")) {
				byTag[tag] = append(byTag[tag], r.route(method, path, operation))
			}
		}
	}
	var groups []group
	for _, tag := range r.document.get("tags").items() {
		name := tag.get("name").text()
		groups = append(groups, group{name, tag.get("description").text(), byTag[name]})
	}
	slices.SortFunc(groups, func(a, b group) int { return strings.Compare(a.Name, b.Name) })
	return groups
}

func (r reader) route(method, path string, operation *node) route {
	shown := route{
		ID: operation.get("operationId").text(), Method: strings.ToUpper(method), Path: path,
		Summary: operation.get("summary").text(), Description: operation.get("description").text(),
		Parameters: r.parameters(operation), Body: r.fields(bodyOf(operation.get("requestBody")), true),
	}
	for _, alternative := range operation.get("security").items() {
		for scheme, scopes := range alternative.members() {
			key := keyName(scheme)
			for _, scope := range texts(scopes) {
				key += " with `" + scope + "`"
			}
			shown.Keys = append(shown.Keys, key)
		}
	}
	for status, response := range operation.get("responses").members() {
		if strings.HasPrefix(status, "2") {
			shown.Status, shown.Answer = status, r.fields(bodyOf(response), false)
		} else {
			shown.Refusals = append(shown.Refusals, status)
		}
	}
	return shown
}

func (r reader) parameters(operation *node) []field {
	var shown []field
	for _, parameter := range operation.get("parameters").items() {
		parameter = r.resolve(parameter)
		schema := parameter.get("schema")
		shown = append(shown, field{
			Name: parameter.get("name").text(), Type: r.typeOf(schema) + ", in the " + parameter.get("in").text(),
			Required: parameter.get("required").text() == "true", Description: parameter.get("description").text(), Rules: rulesOf(schema),
		})
	}
	return shown
}

func (r reader) table(schema *node) table {
	return table{schema.get("title").text(), schema.get("description").text(), r.fields(schema, false)}
}

func (r reader) webhook(name string, operation *node) webhook {
	body := operation.get("requestBody")
	data := bodyOf(body).get("properties", "payload")
	for _, form := range bodyOf(body).get("anyOf").items() {
		data = cmp.Or(data, form.get("properties", "data"))
	}
	return webhook{
		Name: name, Summary: operation.get("summary").text(), Description: operation.get("description").text(),
		Fields: r.fields(data, true), Schema: r.document.at(data.get("$ref").text()).indented(),
		Example: body.get("content", "application/json", "example").indented(),
	}
}

func bodyOf(holder *node) *node { return holder.get("content", "application/json", "schema") }

func keyName(scheme string) string { return strings.TrimSuffix(scheme, "Key") + " key" }

func texts(list *node) []string {
	var all []string
	for _, item := range list.items() {
		all = append(all, item.text())
	}
	return all
}

// segments splits a path where a line may break.
func segments(path string) []string { return strings.SplitAfter(path, "/") }

type span struct {
	Text string
	Code bool
}

// spans splits text at its backquotes, the only markup that the page reads.
func spans(text string) []span {
	parts := strings.Split(text, "`")
	if len(parts)%2 == 0 {
		return []span{{Text: text}}
	}
	all := make([]span, len(parts))
	for i, part := range parts {
		all[i] = span{part, i%2 == 1}
	}
	return all
}
