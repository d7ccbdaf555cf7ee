package request

import (
	"fmt"
	"strings"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/internal/ident"
)

// idPattern is how the .proto files express ident.Valid.
const idPattern = "^[A-Za-z0-9_:-]{1,128}$"

// describeViolation says what a broken rule wants. A rule that it does not know keeps the validator's words.
func describeViolation(violation *protovalidate.Violation) string {
	// An id is "required", or a type and a rule, such as "string.in".
	id, wanted := violation.Proto.GetRuleId(), violation.RuleValue
	switch rule := id[strings.LastIndex(id, ".")+1:]; rule {
	case "required":
		return "is required"
	case "const":
		return "must be " + wanted.String()
	case "in":
		return "must be one of " + joined(wanted.List())
	case "gte":
		return "must be at least " + wanted.String()
	case "lte":
		return "must be at most " + wanted.String()
	case "gte_lte":
		// A violation carries only one of the bounds.
		if rules, err := protovalidate.ResolveFieldRules(violation.FieldDescriptor); err == nil && rules.GetInt32() != nil {
			return fmt.Sprintf("must be from %d to %d", rules.GetInt32().GetGte(), rules.GetInt32().GetLte())
		}
	case "min_items":
		return "must have at least " + counted(wanted, "item")
	case "max_items", "max_pairs":
		return "must have at most " + counted(wanted, "item")
	case "min_len":
		return "must have at least " + counted(wanted, "character")
	case "max_len":
		return "must have at most " + counted(wanted, "character")
	case "max_bytes":
		return "must have at most " + counted(wanted, "byte")
	case "email", "email_empty":
		return "must be an email address, such as ops@example.com"
	case "pattern":
		if wanted.String() == idPattern {
			return ident.Rule
		}
		return "must match the pattern " + wanted.String()
	}
	return violation.Proto.GetMessage()
}

func joined(list protoreflect.List) string {
	items := make([]string, list.Len())
	for i := range items {
		items[i] = list.Get(i).String()
	}
	return strings.Join(items, ", ")
}

func counted(n protoreflect.Value, noun string) string {
	if n.Uint() != 1 {
		noun += "s"
	}
	return n.String() + " " + noun
}
