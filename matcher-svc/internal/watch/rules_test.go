package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPricesAreReadExactly(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]string{
		`250`: "250", `"249.99"`: "249.99", `249.90`: "249.9", `2.4999E+2`: "249.99", `0`: "0", `-0.0`: "0", `0e999`: "0",
		`1e-18`: "0.000000000000000001", `1.00000000000000000000000`: "1",
		`99999999999999999999.999999999999999999`: "99999999999999999999.999999999999999999",
	} {
		price, err := parsePrice("price", []byte(raw))
		require.NoError(t, err, raw)
		assert.Equal(t, want, price.String(), raw)
	}
}

func TestABadPriceIsRefusedByName(t *testing.T) {
	t.Parallel()
	for _, raw := range []string{
		``, `null`, `true`, `[1]`, `{}`, `""`, `"NaN"`, `"1,50"`, `" 1"`, `"1\u0000"`, `1 2`, `-0.01`, `"-1"`,
		`1e20`, `1e-19`, `1e999`, `1e999999999`, `0e-999999999`, strings.Repeat("9", 1<<20),
	} {
		_, err := parsePrice("target_price", []byte(raw))
		assert.ErrorContains(t, err, "target_price: must", "%.30s", raw)
	}
}

func TestOnlyANewSnapshotSucceedsTheCurrentOne(t *testing.T) {
	t.Parallel()
	noon := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	earlier, later, euro := noon.Add(-time.Second), noon.Add(time.Second), "EUR"
	current := snapshot{Price: decimal.New(250, 0), Revision: "a", RevisionNumber: 7, ObservedAt: noon, dated: true}
	const ignored = 0
	for name, c := range map[string]struct {
		edit       func(*snapshot)
		wantNumber int64
	}{
		"a repeat":              {func(*snapshot) {}, ignored},
		"another spelling":      {func(s *snapshot) { s.Price = decimal.New(25000, -2) }, ignored},
		"an undated repeat":     {func(s *snapshot) { s.ObservedAt, s.dated = later, false }, ignored},
		"an older revision":     {func(s *snapshot) { s.ObservedAt, s.Revision = earlier, "b" }, ignored},
		"seen again later":      {func(s *snapshot) { s.ObservedAt = later }, 7},
		"another price":         {func(s *snapshot) { s.Price = decimal.New(1, 0) }, 7},
		"another currency":      {func(s *snapshot) { s.Currency = &euro }, 7},
		"another expiry":        {func(s *snapshot) { s.ExpiresAt = &later }, 7},
		"other data":            {func(s *snapshot) { s.Data = []byte(`{"a":1}`) }, 7},
		"another revision":      {func(s *snapshot) { s.Revision = "b" }, 8},
		"undated, a slow clock": {func(s *snapshot) { s.ObservedAt, s.dated, s.Revision = earlier, false, "b" }, 8},
	} {
		sent := current
		sent.RevisionNumber = 1
		c.edit(&sent)
		next, isNew := sent.after(current)
		assert.Equal(t, c.wantNumber != ignored, isNew, name)
		assert.Equal(t, c.wantNumber, next.RevisionNumber, name)
		assert.False(t, isNew && next.ObservedAt.Before(noon), name)
	}
}

func TestResumingOrAnotherTargetArmsAWatch(t *testing.T) {
	t.Parallel()
	yes, no, same, other := true, false, decimal.New(2500, -1), decimal.New(200, 0)
	for name, c := range map[string]struct {
		wasActive              bool
		change                 change
		wantChanged, wantArmed bool
	}{
		"nothing":         {true, change{}, false, false},
		"the same values": {true, change{active: &yes, target: &same}, false, false},
		"pausing":         {true, change{active: &no}, true, false},
		"resuming":        {false, change{active: &yes}, true, true},
		"another target":  {true, change{target: &other}, true, true},
	} {
		w, changed := c.change.apply(watch{Active: c.wasActive, TargetPrice: decimal.New(250, 0), FiredRevision: 3})
		assert.Equal(t, c.wantChanged, changed, name)
		assert.Equal(t, c.wantArmed, w.record().GetArmed(), name)
	}
}
