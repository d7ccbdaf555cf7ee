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
	"slices"
	"strings"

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
	// List names the wrapper's member that holds it. Without a wrapper it is the first of the lists.
	List string
}

// Items yields the values in a file, and stops at an error, whose item has only a line.
// Arrays may be wrapped in an object whose members have the names in lists, as in the body of a request.
func Items(file io.Reader, lists ...string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		r := reader{
			source:  bufio.NewReader(transform.NewReader(file, charset.BOMOverride(transform.Nop))),
			wrapper: regexp.MustCompile(`^\s*\{\s*"(` + strings.Join(lists, "|") + `)"\s*:\s*\[`),
			lists:   lists,
			line:    1,
		}
		err := r.beginFile()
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
	source  *bufio.Reader
	wrapper *regexp.Regexp
	lists   []string
	list    string
	tokens  *jsontext.Decoder
	// unread is what an earlier decoder had read ahead. It comes before source.
	unread []byte
	// ahead holds what the decoder has read from offset on. offset is on line.
	ahead  bytes.Buffer
	offset int64
	line   int
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.ahead.Len() > 2*maxItem {
		return 0, errTooLarge
	}
	if n = copy(p, r.unread); n > 0 {
		r.unread = r.unread[n:]
	} else {
		n, err = r.source.Read(p)
	}
	r.ahead.Write(p[:n])
	return n, err
}

// beginFile starts a new decoder, and passes the wrapper if there is one.
func (r *reader) beginFile() error {
	r.ahead.Reset()
	r.tokens, r.offset = jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), 0
	if len(r.unread) == 0 {
		if _, err := r.source.Peek(1); err != nil {
			return err
		}
	}
	buffered, _ := r.source.Peek(r.source.Buffered())
	if r.list = r.lists[0]; !r.wrapper.Match(slices.Concat(r.unread, buffered)) {
		return nil
	}
	if _, err := r.tokens.ReadToken(); err != nil {
		return err
	}
	return r.beginList()
}

// beginList passes the name of a wrapper's member and its opening bracket. It skips one that is null, such as a last page's next_offset.
func (r *reader) beginList() error {
	name, err := r.tokens.ReadToken()
	if err != nil {
		return err
	}
	r.list = name.String()
	switch opening, err := r.tokens.ReadToken(); {
	case err != nil, opening.Kind() == 'n', opening.Kind() == '[' && slices.Contains(r.lists, r.list):
		return err
	default:
		return errors.New("follows the list; the file may hold nothing else")
	}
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
		case kind == 0 && r.tokens.StackDepth() == 0 && r.skipMark():
			if err := r.beginFile(); err != nil {
				return Item{}, err
			}
		case kind == '"' && enclosing == '{':
			if err := r.beginList(); err != nil {
				return Item{}, err
			}
		default:
			value, err := r.tokens.ReadValue()
			if len(value) > maxItem {
				err = errTooLarge
			}
			return Item{JSON: value, Line: r.nextLine(), List: r.list}, err
		}
	}
}

// skipMark passes the byte order mark of a file that was joined to the one before, and reports whether one was next.
func (r *reader) skipMark() bool {
	const mark = "\uFEFF"
	rest := bytes.Clone(bytes.TrimLeft(r.ahead.Bytes(), " \t\r\n"))
	if len(rest) == 0 || rest[0] != mark[0] {
		return false
	}
	missing, _ := io.ReadAll(io.LimitReader(r, int64(len(mark)-len(rest)))) // the decoder may have read only a part of it
	rest, found := bytes.CutPrefix(append(rest, missing...), []byte(mark))
	if found {
		r.line, r.unread = r.nextLine(), append(rest, r.unread...)
	}
	return found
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
