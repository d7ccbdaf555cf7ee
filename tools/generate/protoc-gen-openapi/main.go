// Command protoc-gen-openapi writes openapi.json: the routes of the .proto files, in the JSON
// that internal/apijson reads and writes, added to a hand-written base document.
//
// The stock generators describe protojson, which differs in names, numbers and nulls.
package main

import (
	"encoding/json"
	"flag"
	"fmt"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/types/pluginpb"
)

func main() {
	var flags flag.FlagSet
	base := flags.String("base", "", "the YAML file that the routes are added to")
	protogen.Options{ParamFunc: flags.Set}.Run(func(plugin *protogen.Plugin) error {
		plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
		document, err := readYAML(*base)
		if err != nil {
			return fmt.Errorf("read the base document: %w", err)
		}
		if err := addRoutes(document, plugin.Files); err != nil {
			return err
		}
		out := json.NewEncoder(plugin.NewGeneratedFile("openapi.json", ""))
		out.SetIndent("", "  ")
		out.SetEscapeHTML(false)
		return out.Encode(document)
	})
}
