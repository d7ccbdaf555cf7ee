// Package jsonfile reads JSON objects from a file in any of the ways that people save them: one after
// another, on a line each or indented, or in an array. It holds one at a time, and changes no byte of it.
package jsonfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	charset "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/apijson"
)

// maxItem is far above any item that the API takes. The decoder reads up to as much again ahead.
const maxItem = 4 << 20

var errTooLarge = fmt.Errorf("is larger than %d MiB", maxItem>>20)

// Item is one value, and the line on which it starts. JSON is valid until the next one is read.
type Item struct {
	JSON []byte
	Line int
}

// Items yields the values in a file, and stops at an error, whose item has only a line.
// The array may be wrapped in an object whose only member is called list, as in the body of a request.
func Items(file io.Reader, list string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		text := bufio.NewReader(transform.NewReader(file, charset.BOMOverride(transform.Nop)))
		r := reader{source: text, line: 1}
		r.tokens = jsontext.NewDecoder(&r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		err := r.unwrap(text, list)
		for err == nil {
			var item Item
			if item, err = r.next(); err == nil && !yield(item, nil) {
				return
			}
		}
		if err != io.EOF { //nolint:errorlint // a wrapped one is a file that was cut short
			yield(Item{Line: r.nextLine()}, r.explain(err))
		}
	}
}

type reader struct {
	source io.Reader
	tokens *jsontext.Decoder
	// ahead holds what the decoder has read from offset on. offset is on line.
	ahead  bytes.Buffer
	offset int64
	line   int
}

func (r *reader) Read(p []byte) (int, error) {
	if r.ahead.Len() > 2*maxItem {
		return 0, errTooLarge
	}
	n, err := r.source.Read(p)
	r.ahead.Write(p[:n])
	return n, err
}

func (r *reader) unwrap(text *bufio.Reader, list string) error {
	if _, err := text.Peek(1); err != nil {
		return err
	}
	start, _ := text.Peek(text.Buffered())
	if !regexp.MustCompile(`^\s*\{\s*"` + list + `"\s*:\s*\[`).Match(start) {
		return nil
	}
	for range 3 {
		if _, err := r.tokens.ReadToken(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) next() (Item, error) {
	for {
		r.pass()
		enclosing, _ := r.tokens.StackIndex(r.tokens.StackDepth())
		switch kind := r.tokens.PeekKind(); {
		case kind == ']', kind == '}', kind == '[' && r.tokens.StackDepth() == 0:
			if _, err := r.tokens.ReadToken(); err != nil {
				return Item{}, err
			}
		case kind == '"' && enclosing == '{':
			return Item{}, errors.New("follows the list; the file may hold nothing else")
		default:
			value, err := r.tokens.ReadValue()
			if len(value) > maxItem {
				err = errTooLarge
			}
			return Item{JSON: value, Line: r.nextLine()}, err
		}
	}
}

// pass counts the lines of what has been decoded, and forgets it.
func (r *reader) pass() {
	r.line += bytes.Count(r.ahead.Next(int(r.tokens.InputOffset()-r.offset)), []byte("\n"))
	r.offset = r.tokens.InputOffset()
}

func (r *reader) nextLine() int {
	ahead := r.ahead.Bytes()
	return r.lineAt(len(ahead) - len(bytes.TrimLeft(ahead, ", \t\r\n")))
}

func (r *reader) lineAt(index int) int {
	return r.line + bytes.Count(r.ahead.Bytes()[:min(max(index, 0), r.ahead.Len())], []byte("\n"))
}

func (r *reader) explain(err error) error {
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooLarge):
		return errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("is cut short: the file ends before its JSON does")
	case !malformed:
		return err
	case bytes.IndexByte(r.ahead.Bytes()[:min(r.ahead.Len(), 2)], 0) >= 0:
		return errors.New("is not UTF-8, or UTF-16 with a byte order mark; save the file as UTF-8")
	}
	if line := r.lineAt(int(syntax.ByteOffset - r.offset)); line > r.nextLine() {
		return fmt.Errorf("is not valid JSON: on line %d, %w", line, syntax.Err)
	}
	return fmt.Errorf("is not valid JSON: %w", syntax.Err)
}

// Decode fills a request from an item. Its error names the field and the fix.
func (i Item) Decode(request proto.Message) error {
	return apijson.UnmarshalItem(i.JSON, request)
}
