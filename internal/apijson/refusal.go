package apijson

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider-dev/postrider/internal/fault"
)

// parserDepth is about where jsontext stops descending. It exports no error for that.
const parserDepth = 9000

var plainName = regexp.MustCompile(`^[\w-]{1,100}$`)

// refusal is a fault in the input. Its path is built on the way out, so good input pays nothing for it.
type refusal struct {
	code   fault.Code
	path   string
	reason string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{code: fault.InvalidRequest, reason: fmt.Sprintf(format, args...)}
}

func repeated() *refusal { return invalid("appears more than once; send it once") }

func unknown(what string, known []*field) *refusal {
	if len(known) == 0 {
		return invalid("unknown %s; none is taken here", what)
	}
	names := make([]string, len(known))
	for i, f := range known {
		names[i] = f.name
	}
	return invalid("unknown %s; the known ones are %s", what, strings.Join(names, ", "))
}

// tooMany is TooLarge for a batch, which is a list of objects.
func tooMany(f *field) *refusal {
	if f.IsList() && f.holdsObjects() {
		return &refusal{code: fault.TooLarge, reason: fmt.Sprintf("has more than %d items; send them in several requests", f.itemLimit)}
	}
	return invalid("has more than %d items; send fewer", f.itemLimit)
}

// malformed explains an error from jsontext, and returns nil for none.
func malformed(err error) *refusal {
	if err == nil {
		return nil
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok, errors.Is(err, io.ErrUnexpectedEOF):
		return invalid("the JSON ends too early; send all of it")
	case strings.Count(string(syntax.JSONPointer), "/") > parserDepth:
		return invalid("is nested too deeply; flatten it")
	default:
		return invalid("is not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
}

func (r *refusal) inMember(name string) *refusal {
	if !plainName.MatchString(name) {
		return r.inEntry(name)
	}
	r.path = "." + name + r.path
	return r
}

func (r *refusal) inEntry(key string) *refusal {
	r.path = fmt.Sprintf("[%.100q]%s", key, r.path)
	return r
}

func (r *refusal) inItem(index int) *refusal {
	r.path = fmt.Sprintf("[%d]%s", index, r.path)
	return r
}

// detail gives the path and the reason. whole is what it calls the value itself, which has no path.
func (r *refusal) detail(whole string) string {
	return cmp.Or(strings.TrimPrefix(r.path, "."), whole) + ": " + r.reason
}

func (r *refusal) fault() *fault.Error { return fault.New(r.code, "%s", r.detail("the body")) }

func (r *refusal) itemFault() *fault.Error {
	if r.path == "" {
		return fault.New(r.code, "%s", r.reason)
	}
	return r.fault()
}
