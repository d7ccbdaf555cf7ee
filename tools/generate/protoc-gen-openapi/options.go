package main

import (
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

// option finds one of options.proto by name: its Go code is being generated, so it cannot be imported.
func option(of protoreflect.Descriptor, name protoreflect.Name) (protoreflect.Value, bool) {
	imports := of.ParentFile().Imports()
	for i := range imports.Len() {
		declared := imports.Get(i).Extensions().ByName(name)
		if declared == nil {
			continue
		}
		extension := dynamicpb.NewExtensionType(declared)
		var known protoregistry.Types
		options := of.Options().ProtoReflect()
		parsed := options.Type().New()
		// Neither can fail: the registry is empty, and buf wrote the bytes.
		_ = known.RegisterExtension(extension)
		_ = proto.UnmarshalOptions{Resolver: &known}.Unmarshal(options.GetUnknown(), parsed.Interface())
		return parsed.Get(extension.TypeDescriptor()), parsed.Has(extension.TypeDescriptor())
	}
	return protoreflect.Value{}, false
}

func flagged(field *protogen.Field, name protoreflect.Name) bool {
	value, ok := option(field.Desc, name)
	return ok && value.Bool()
}

// accessOf returns a method's role, such as "ROLE_OPERATOR", and its scope.
func accessOf(method *protogen.Method) (role, scope string) {
	value, ok := option(method.Desc, "access")
	if !ok {
		return "", ""
	}
	access := value.Message()
	fields := access.Descriptor().Fields()
	roles := fields.ByName("role")
	return string(roles.Enum().Values().ByNumber(access.Get(roles).Enum()).Name()), access.Get(fields.ByName("scope")).String()
}

// prose returns a comment as one paragraph, without the linter's directives.
func prose(comments protogen.CommentSet) string {
	var words []string
	for line := range strings.Lines(string(comments.Leading)) {
		if !strings.Contains(line, "buf:lint:") {
			words = append(words, strings.Fields(line)...)
		}
	}
	return strings.Join(words, " ")
}
