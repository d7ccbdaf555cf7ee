// Package proto holds what is generated from the .proto files besides Go code.
package proto

import _ "embed"

// OpenAPI is the OpenAPI 3.1 document of the HTTP API, without an operator's event types.
//
//go:embed openapi.json
var OpenAPI string
