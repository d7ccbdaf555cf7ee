package filter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWordsSplitAtStopsBetweenLettersAndLoseAPossessive(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"Django.Must":            "django must",
		"skills:django：é.ü":      "skills django é ü",
		"node.js, U.S.A. : ...":  "node js u s a",
		"Django's DJANGO’S":      "django",
		"django's.orm:go’s":      "django orm go",
		"don’t don't ‘quoted’":   "don't quoted",
		"Python 3.11. 1,000.50":  "python 3.11 1,000.50",
		"python3.11.Must v1.2.3": "python3.11 must v1.2.3",
		"version:3 at 10:30":     "version 3 at 10 30",
		"REST-API snake_case 's": "rest api snake_case s",
	} {
		assert.ElementsMatch(t, strings.Fields(want), wordsOf(text), text)
	}
}
