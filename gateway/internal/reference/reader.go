package reference

import (
	"cmp"
	"slices"
	"strings"
)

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
