package filter

import (
	"strings"
	"unicode"

	"github.com/clipperhouse/uax29/v2/words"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// wordsOf returns the words of a text as $text compares them: folded, sorted and distinct.
func wordsOf(text string) []string {
	var found []string
	for segments := words.FromString(fold(text)); segments.Next(); {
		if segment := segments.Value(); strings.ContainsFunc(segment, isWordRune) {
			found = append(found, segment)
		}
	}
	return sortedSet(found)
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

// fold removes differences of case and composition, as Unicode's canonical caseless match does.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(text)
	}
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(text)))
}
