package eventschema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// The validator expands each number to an exact fraction, at a cost that grows with both of these.
	maxNumberLength = 1000
	maxExponent     = 1000
	// maxDepth leaves room to describe data that is 100 levels deep.
	maxDepth = 256
)

// decode reads one JSON value, with its numbers exact, and refuses what would be slow to validate.
func decode(text []byte) (any, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("is not valid JSON: %w", err)
	}
	return document, checkBounds(document, make([]string, 0, 16))
}

func checkBounds(value any, path []string) error {
	if len(path) > maxDepth {
		return fmt.Errorf("is more than %d levels deep; flatten it", maxDepth)
	}
	switch value := value.(type) {
	case json.Number:
		if !bounded(string(value)) {
			return problem{path, fmt.Sprintf("a number may have %d characters and an exponent within ±%d; write this one as a string", maxNumberLength, maxExponent)}
		}
	case []any:
		for i, item := range value {
			if err := checkBounds(item, append(path, strconv.Itoa(i))); err != nil {
				return err
			}
		}
	case map[string]any:
		for name, member := range value {
			if err := checkBounds(member, append(path, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func bounded(number string) bool {
	if len(number) > maxNumberLength {
		return false
	}
	mark := strings.IndexAny(number, "eE")
	if mark < 0 {
		return true
	}
	exponent, err := strconv.Atoi(number[mark+1:])
	return err == nil && -maxExponent <= exponent && exponent <= maxExponent
}
