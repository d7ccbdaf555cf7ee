package delivery

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/send"
	"github.com/postrider-dev/postrider/internal/profile"
)

var ended = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func retryOf(t *testing.T, name string) profile.Retry {
	t.Helper()
	catalog, err := profile.Load("")
	require.NoError(t, err)
	p, ok := catalog.Profile(name)
	require.True(t, ok)
	return p.Retry
}

func after(wait time.Duration) Verdict { return Verdict{Status: Pending, DueAt: ended.Add(wait)} }

func TestNextStateFollowsTheProfile(t *testing.T) {
	t.Parallel()
	refusal := func(status int) send.Result { return send.Result{Status: status, Code: send.CodeHTTP} }
	unknown := send.Result{Code: send.CodeTimeout, Unknown: true}
	permanent := Verdict{Status: Failed, Permanent: true}
	for name, c := range map[string]struct {
		profile string
		nth     int
		result  send.Result
		want    Verdict
	}{
		"a success":                       {"standard", 1, send.Result{Status: 204}, Verdict{Status: Delivered}},
		"a success at the last attempt":   {"standard", 10, send.Result{Status: 200}, Verdict{Status: Delivered}},
		"the first failure":               {"standard", 1, refusal(500), after(5 * time.Second)},
		"a redirect":                      {"standard", 2, refusal(302), after(5 * time.Minute)},
		"the last wait":                   {"standard", 9, refusal(500), after(24 * time.Hour)},
		"no wait left":                    {"standard", 10, refusal(500), Verdict{Status: Failed}},
		"gone":                            {"standard", 1, refusal(410), permanent},
		"gone, where that is retried":     {"moxlade", 1, refusal(410), after(2 * time.Second)},
		"a client error that is final":    {"hintadata", 1, refusal(404), permanent},
		"a client error that is not":      {"hintadata", 1, refusal(429), after(30 * time.Second)},
		"a denied destination":            {"moxlade", 1, send.Result{Code: send.CodeDestinationDenied}, permanent},
		"an unknown outcome, retried":     {"standard", 1, unknown, after(5 * time.Second)},
		"an unknown outcome, held":        {"propraven", 1, unknown, Verdict{Status: Held}},
		"an unknown last outcome, held":   {"propraven", 8, unknown, Verdict{Status: Held}},
		"a known failure, where one held": {"propraven", 1, send.Result{Code: send.CodeDNS}, after(time.Minute)},
	} {
		assert.Equal(t, c.want, NextState(retryOf(t, c.profile), c.nth, c.result, ended, 0.5), name)
	}
}

func TestJitterSpreadsTheWaitBothWays(t *testing.T) {
	t.Parallel()
	failure := send.Result{Status: 500, Code: send.CodeHTTP}
	for chance, want := range map[float64]time.Duration{0: 4 * time.Second, 0.25: 4500 * time.Millisecond, 1: 6 * time.Second} {
		assert.WithinDuration(t, ended.Add(want), NextState(retryOf(t, "standard"), 1, failure, ended, chance).DueAt, time.Microsecond)
		assert.Equal(t, after(2*time.Second), NextState(retryOf(t, "moxlade"), 1, failure, ended, chance), "no jitter")
	}
}

func TestRetryAfterIsACappedFloorAndJunkIsIgnored(t *testing.T) {
	t.Parallel()
	const shortestWait = 4 * time.Second
	date := func(d time.Duration) string { return ended.Add(d).Format(http.TimeFormat) }
	standard, ignoring := retryOf(t, "standard"), retryOf(t, "moxlade")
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
		result := send.Result{Status: 503, Code: send.CodeHTTP, RetryAfter: header}
		assert.Equal(t, after(want), NextState(standard, 1, result, ended, 0), "%q", header)
		assert.Equal(t, after(2*time.Second), NextState(ignoring, 1, result, ended, 0), "%q with no cap", header)
	}
}
