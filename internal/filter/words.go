package filter

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// stops are the colons and full stops across which Unicode joins letters. People leave out the space after them.
const stops = ":.\uff1a\uff0e"

var straightApostrophes = strings.NewReplacer("’", "'", "‘", "'")

// wordsOf returns the words of a text as $text compares them: folded, sorted and distinct.
func wordsOf(text string) []string {
	var found []string
	for segments := words.FromString(fold(text)); segments.Next(); {
		for rest := segments.Value(); rest != ""; {
			var word string
			if word, rest = cutAtStop(rest); strings.ContainsFunc(word, isWordRune) {
				found = append(found, strings.TrimSuffix(word, "'s"))
			}
		}
	}
	return sortedSet(found)
}

// cutAtStop splits a segment at its first stop between letters. Within a segment, one before a digit is also after one.
func cutAtStop(segment string) (word, rest string) {
	for i, r := range segment {
		if unicode.IsLetter(r) || !strings.ContainsRune(stops, r) {
			continue
		}
		rest = segment[i+utf8.RuneLen(r):]
		if next, _ := utf8.DecodeRuneInString(rest); !unicode.IsDigit(next) {
			return segment[:i], rest
		}
	}
	return segment, ""
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

// fold removes differences of case and composition, as Unicode's canonical caseless match does, and between apostrophes.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(text)
	}
	return straightApostrophes.Replace(norm.NFC.String(cases.Fold().String(norm.NFD.String(text))))
}
