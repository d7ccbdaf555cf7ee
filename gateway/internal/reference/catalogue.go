package reference

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/internal/ident"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	schemasPath = "#/components/schemas/"
	// The catalogue's webhooks are copies of this built-in one, with their own data.
	modelEvent, modelData = ident.TestEventType, schemasPath + "TestData"
)

// addEventType adds a webhook to the document, and its data's schema. A built-in event keeps its own entry.
func addEventType(document *node, eventType *postriderv1.EventType) error {
	name, webhooks := eventType.GetName(), document.get("webhooks")
	if webhooks.get(name) != nil {
		return nil
	}
	schema, err := parse(cmp.Or(string(eventType.GetSchema()), `{"type": "object"}`))
	if err != nil {
		return fmt.Errorf("read the schema of %s: %w", name, err)
	}
	// No generated schema has a dot in its name.
	component := "event." + name
	rebaseRefs(schema, component)
	document.get("components", "schemas").set(component, schema)

	model := string(webhooks.get(modelEvent).appendJSON(nil))
	webhook, err := parse(strings.ReplaceAll(model, modelData, schemasPath+component))
	if err != nil {
		return fmt.Errorf("describe %s: %w", name, err)
	}
	post := webhook.get("post").set("summary", newText(name)).set("description", newText(eventType.GetDescription()))
	body := post.get("requestBody", "content", "application/json")
	body.remove("example")
	if len(eventType.GetExample()) > 0 {
		data, err := parse(string(eventType.GetExample()))
		if err != nil {
			return fmt.Errorf("read the example of %s: %w", name, err)
		}
		timestamp := eventType.GetUpdatedAt().AsTime().Format(time.RFC3339)
		body.set("example", newObject().set("type", newText(name)).set("timestamp", newText(timestamp)).set("data", data))
	}
	webhooks.set(name, webhook)
	return nil
}

// rebaseRefs makes a schema's references to itself hold once it is a component of the document.
// Giving it an $id would be less work, but most OpenAPI tools ignore one.
func rebaseRefs(root *node, component string) {
	if root.kind != '{' {
		return
	}
	self := strings.TrimSuffix(root.get("$id").text(), "#")
	root.remove("$id")
	var visit func(schema *node)
	visit = func(schema *node) {
		if id := schema.get("$id").text(); id != "" && !strings.HasPrefix(id, "#") {
			return // its references are relative to that id, wherever it stands
		}
		for _, item := range schema.items() {
			visit(item)
		}
		for keyword, value := range schema.members() {
			switch keyword {
			case "$ref", "$dynamicRef":
				value.scalar = movedReference(value.scalar, self, component)
			case "$anchor", "$dynamicAnchor":
				value.scalar = component + "." + value.scalar
			case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
				for _, named := range value.members() {
					visit(named)
				}
			case "const", "enum", "default", "examples": // data, in which "$ref" is only a name
			default:
				visit(value)
			}
		}
	}
	visit(root)
}

func movedReference(reference, self, component string) string {
	switch target, fragment, _ := strings.Cut(reference, "#"); {
	case target != "" && target != self:
		return reference
	case fragment == "" || fragment[0] == '/':
		return schemasPath + component + fragment
	default: // an anchor, which all the document's schemas would otherwise share
		return "#" + component + "." + fragment
	}
}
