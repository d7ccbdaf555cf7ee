package filter

import (
	"fmt"
	"strings"

	"github.com/postrider-dev/postrider/internal/fault"
)

// Error is a mistake in a filter.
type Error struct {
	// Path is the place within the filter, such as "$or[1].budget.$gte". It is empty for the whole.
	Path    string
	Message string
	// TooLarge is set when the filter is over MaxBytes.
	TooLarge bool
}

func (e *Error) Error() string { return e.Refusal("filter").Detail }

// Refusal returns the mistake as an answer to a request that has the filter in the named field.
func (e *Error) Refusal(field string) *fault.Error {
	code := fault.InvalidRequest
	if e.TooLarge {
		code = fault.TooLarge
	}
	return fault.New(code, "%s: %s", joinPaths(field, e.Path), e.Message)
}

func errorf(format string, args ...any) *Error { return &Error{Message: fmt.Sprintf(format, args...)} }

// inMember prefixes the error's path with a member's name. A long name is cut short.
func (e *Error) inMember(name []byte) *Error {
	e.Path = joinPaths(fmt.Sprintf("%.200s", name), e.Path)
	return e
}

// inElement prefixes the error's path with an array index.
func (e *Error) inElement(position int) *Error {
	e.Path = joinPaths(fmt.Sprintf("[%d]", position), e.Path)
	return e
}

func joinPaths(outer, inner string) string {
	if outer == "" || inner == "" || strings.HasPrefix(inner, "[") {
		return outer + inner
	}
	return outer + "." + inner
}
