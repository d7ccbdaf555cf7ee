package subscription

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASlugKeepsTheWordsOfAnyScript(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"Django jobs":        "django-jobs",
		"  C++ / Go (2026)!": "c-go-2026",
		"Cafe\u0301":         "caf\u00e9",
		"Работа в Москве":    "работа-в-москве",
		"東京の仕事":              "東京の仕事",
		"नई नौकरी":           "नई-नौकरी",
		"\u2764\ufe0f ?!":    "",
	} {
		assert.Equal(t, want, slugOf(name), name)
	}
}
