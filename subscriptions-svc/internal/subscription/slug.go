package subscription

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/postrider-dev/postrider/internal/fault"
)

// slugOf joins a name's words, in any script, with hyphens and in lower case. It is empty if there are none.
func slugOf(name string) string {
	var slug strings.Builder
	inWord := false
	for _, r := range norm.NFC.String(strings.ToLower(name)) {
		// Many scripts write their vowels as marks.
		belongs := unicode.IsLetter(r) || unicode.IsDigit(r) || inWord && unicode.IsMark(r)
		if belongs {
			if !inWord && slug.Len() > 0 {
				slug.WriteByte('-')
			}
			slug.WriteRune(r)
		}
		inWord = belongs
	}
	return slug.String()
}

// sameName ignores Unicode composition, which nobody can see.
func sameName(a, b string) bool { return norm.NFC.String(a) == norm.NFC.String(b) }

func slugTaken(holder Subscription) *fault.Error {
	return fault.New(fault.Conflict, "name: its slug %q belongs to the saved search %q (%s); update that one, or choose another name",
		holder.Slug, holder.Name, holder.ID)
}
