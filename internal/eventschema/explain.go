package eventschema

import (
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// problem is what is wrong at one place in a document.
type problem struct {
	path   []string
	reason string
}

// Error names the place as a JSON Pointer.
func (p problem) Error() string {
	if len(p.path) == 0 {
		return shorten(p.reason)
	}
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var pointer strings.Builder
	for _, step := range p.path {
		pointer.WriteString("/" + escape.Replace(step))
	}
	return "at " + shorten(pointer.String()) + ": " + shorten(p.reason)
}

// explain picks one cause from the validator's tree of them: the same one each time.
func explain(err error) error {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return problem{reason: strings.ReplaceAll(err.Error(), base, "")}
	}
	for len(failure.Causes) > 0 && !standsAlone(failure.ErrorKind) {
		failure = slices.MinFunc(failure.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.InstanceLocation, b.InstanceLocation)
		})
	}
	reason := failure.ErrorKind.LocalizedString(message.NewPrinter(language.English))
	return problem{failure.InstanceLocation, strings.ReplaceAll(reason, base, "")}
}

// standsAlone is true where one cause would mislead, since it need not be the one to mend.
func standsAlone(failure jsonschema.ErrorKind) bool {
	switch failure.(type) {
	case *kind.Contains, *kind.MinContains, *kind.PropertyNames:
		return true
	}
	return false
}

// shorten cuts the middle out of a long text. A reason quotes the value first, and ends with the rule.
func shorten(text string) string {
	const half = 100
	if len(text) <= 2*half {
		return text
	}
	return strings.ToValidUTF8(text[:half]+"…"+text[len(text)-half:], "")
}
