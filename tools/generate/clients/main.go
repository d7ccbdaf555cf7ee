// Command clients writes each client's methods, and the types of the Go and Python ones, from the OpenAPI document.
// types.mjs has openapi-typescript write TypeScript's types.
//
// The stock Go generators need a runtime module to tell null from unset, and re-encode raw JSON. Those for Python
// need pydantic or httpx. The SDKs may require nothing, since receivers install them only to verify.
package main

import (
	"bytes"
	"embed"
	"flag"
	"fmt"
	"go/format"
	"log"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

//go:embed *.tmpl
var templates embed.FS

// outputs are paths under sdk/. Each has a template with its base name.
var outputs = []string{
	"go/client/routes.gen.go",
	"go/client/types.gen.go",
	"python/postrider/client/_routes.py",
	"python/postrider/client/types.py",
	"typescript/src/client/routes.gen.ts",
}

func main() {
	document := flag.String("document", "proto/openapi.json", "the OpenAPI document")
	out := flag.String("out", "sdk", "the folder to write under")
	flag.Parse()
	if err := generate(*document, *out); err != nil {
		log.Fatal(err)
	}
}

func generate(document, out string) error {
	api, err := readAPI(document)
	if err != nil {
		return fmt.Errorf("read %s: %w", document, err)
	}
	parsed, err := template.New("").Funcs(template.FuncMap{
		"wrap": wrap, "snake": snake, "camel": camel, "pascal": pascal,
		"goParam": goParam, "goType": goType, "pythonType": pythonType, "pythonKeyword": pythonKeyword,
	}).ParseFS(templates, "*.tmpl")
	if err != nil {
		return err
	}
	for _, output := range outputs {
		if err := write(filepath.Join(out, output), parsed.Lookup(filepath.Base(output)+".tmpl"), api); err != nil {
			return fmt.Errorf("write %s: %w", output, err)
		}
	}
	return nil
}

func write(path string, from *template.Template, api *api) (err error) {
	var rendered bytes.Buffer
	if err := from.Execute(&rendered, api); err != nil {
		return err
	}
	text := rendered.Bytes()
	if strings.HasSuffix(path, ".go") {
		if text, err = format.Source(text); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
