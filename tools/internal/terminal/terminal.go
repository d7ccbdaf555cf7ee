// Package terminal writes customers' text so that it cannot control the terminal that shows it.
package terminal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

func controls(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line writes control characters, line breaks among them, as JSON's escapes.
func Line(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if controls(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Lines is Line for text whose line breaks are ours.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// JSON returns a value on one line, with its numbers and escapes as they were.
func JSON(value []byte) string {
	var compact bytes.Buffer
	if json.Compact(&compact, value) != nil {
		return Line(string(value))
	}
	return Line(compact.String())
}

// Table aligns rows in columns. An empty cell shows as a dash, so that cut and awk can count.
func Table(out io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(Line(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
