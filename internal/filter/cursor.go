package filter

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// cursor walks JSON that was validated before, so it passes over what nobody
// asks for without decoding it. On other input it stops early or yields nonsense, but never fails.
type cursor struct {
	json []byte
	at   int
}

// peek moves past whitespace and separators, and returns the first byte of the next token, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.at < len(c.json); c.at++ {
		if b := c.json[c.at]; b > ' ' && b != ',' && b != ':' {
			return b
		}
	}
	return 0
}

// more reports whether the open object or array goes on, and leaves it if not.
func (c *cursor) more() bool {
	switch c.peek() {
	case '}', ']':
		c.at++
		return false
	case 0:
		return false
	}
	return true
}

// value moves past the next value or member name, and returns it as written.
func (c *cursor) value() []byte {
	first := c.peek()
	start := c.at
	switch first {
	case '"':
		c.skipString()
	case '{', '[':
		c.skipContainer()
	default:
		for c.at < len(c.json) && c.json[c.at] > ' ' && c.json[c.at] != ',' && c.json[c.at] != '}' && c.json[c.at] != ']' {
			c.at++
		}
	}
	return c.json[start:c.at]
}

func (c *cursor) skipString() {
	for c.at++; ; {
		distance := bytes.IndexByte(c.json[c.at:], '"')
		if distance < 0 {
			c.at = len(c.json)
			return
		}
		quote := c.at + distance
		c.at = quote + 1
		// An odd number of backslashes escapes the quote.
		backslashes := 0
		for c.json[quote-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return
		}
	}
}

func (c *cursor) skipContainer() {
	for depth := 0; c.at < len(c.json); {
		switch c.json[c.at] {
		case '"':
			c.skipString()
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if c.at++; depth == 0 {
			return
		}
	}
}

// members yields the name, as written, and the value of each member of an object.
func members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for c := (cursor{json: object, at: 1}); c.more(); {
			if !yield(c.value(), c.value()) {
				return
			}
		}
	}
}

// elements yields the position and the value of each element of an array.
func elements(array []byte) iter.Seq2[int, []byte] {
	return func(yield func(position int, value []byte) bool) {
		for position, c := 0, (cursor{json: array, at: 1}); c.more(); position++ {
			if !yield(position, c.value()) {
				return
			}
		}
	}
}

// unquote returns the content of a JSON string. It copies only one that has escapes.
func unquote(quoted []byte) []byte {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	content, _ := jsontext.AppendUnquote(nil, quoted) // Half a surrogate pair is reported, and becomes U+FFFD.
	return content
}
