package terminal_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

func TestControlCharactersAreSpelledOutAndOtherTextIsKept(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `a\u001b[2J\u009b\u202e\u000d\u000a\u0009\u007f`+"\uFFFD", terminal.Line("a\x1b[2J\u009b\u202e\r\n\t\x7f\xff"))
	assert.Equal(t, "Café 注文 \U0001F469\u200d\U0001F4BB", terminal.Line("Café 注文 \U0001F469\u200d\U0001F4BB"))
	assert.Equal(t, `{"n":1.0,"s":"<\u009b"}`, terminal.JSON([]byte("{\r\n\t\"n\": 1.0, \"s\": \"<\u009b\"}")))
}
