// Package examples carries the demo's events into the postrider command.
package examples

import _ "embed" // for Events

// Events is events.jsonl.
//
//go:embed events.jsonl
var Events []byte
