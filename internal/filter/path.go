package filter

import (
	"bytes"
	"strings"
	"unique"
)

// maxPathNames is as deep as an event's data goes.
const maxPathNames = 100

// separator joins the names of a Path. It is in no name, since it is not UTF-8.
const separator = "\xff"

// Path is a place in an event's data. Paths are interned: each costs a word, and compares as one.
type Path struct{ joined unique.Handle[string] }

func (p Path) names() []string { return strings.Split(p.joined.Value(), separator) }

// parsePath reads names joined by dots. A backslash makes the dot, dollar sign or backslash after it part of a name.
func parsePath(dotted []byte) (Path, *Error) {
	joined := make([]byte, 0, 64)
	for i := 0; i < len(dotted); i++ {
		switch c := dotted[i]; {
		case c == '.':
			joined = append(joined, separator...)
		case c == '\\' && i+1 < len(dotted) && strings.IndexByte(`.$\`, dotted[i+1]) >= 0:
			i++
			joined = append(joined, dotted[i])
		default:
			joined = append(joined, c)
		}
	}
	for count, rest, more := 1, joined, true; more; count++ {
		var name []byte
		if name, rest, more = bytes.Cut(rest, []byte(separator)); len(name) == 0 {
			return Path{}, errorf(`a path is names joined by single dots, such as "buyer.country", and no name may be empty`)
		}
		if count > maxPathNames {
			return Path{}, errorf("a path may have at most %d names", maxPathNames)
		}
	}
	return Path{unique.Make(string(joined))}, nil
}
