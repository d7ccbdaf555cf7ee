package httppost

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/profile"
)

func TestRetryAfterIsACappedFloorAndJunkIsIgnored(t *testing.T) {
	t.Parallel()
	const shortestWait = 4 * time.Second
	ended := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	after := func(wait time.Duration) delivery.State {
		return delivery.State{Status: delivery.Pending, DueAt: ended.Add(wait)}
	}
	date := func(d time.Duration) string { return ended.Add(d).Format(http.TimeFormat) }
	catalog, err := profile.Load("")
	require.NoError(t, err)
	standard, _ := catalog.Profile("standard")
	ignoring, _ := catalog.Profile("moxlade")
	for header, want := range map[string]time.Duration{
		"120":                      2 * time.Minute,
		"\t120\t":                  2 * time.Minute,
		"1":                        shortestWait,
		date(10 * time.Minute):     10 * time.Minute,
		date(-time.Hour):           shortestWait,
		date(48 * time.Hour):       time.Hour,
		"99999999999":              time.Hour,
		"999999999999999999999999": time.Hour,
		"-1":                       shortestWait,
		"abc":                      shortestWait,
		"60.5":                     shortestWait,
		"":                         shortestWait,
	} {
		outcome := answered(503, header)
		assert.Equal(t, after(want), delivery.NextState(standard.Retry, 1, outcome, ended, 0), "%q", header)
		assert.Equal(t, after(2*time.Second), delivery.NextState(ignoring.Retry, 1, outcome, ended, 0), "%q with no cap", header)
	}
}
