package delivery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func after(wait time.Duration) State { return State{Status: Pending, DueAt: ended.Add(wait)} }

func TestNextStateFollowsTheProfile(t *testing.T) {
	t.Parallel()
	refusal := func(status int) Outcome { return Outcome{Kind: FailedForNow, Status: status, Code: CodeHTTP} }
	unknown := Outcome{Kind: Unknown, Code: CodeTimeout}
	permanent := State{Status: Failed, Permanent: true}
	for name, c := range map[string]struct {
		profile string
		nth     int
		outcome Outcome
		want    State
	}{
		"a success":                       {"standard", 1, Outcome{Kind: Succeeded, Status: 204}, State{Status: Delivered}},
		"a success at the last attempt":   {"standard", 10, Outcome{Kind: Succeeded, Status: 200}, State{Status: Delivered}},
		"the first failure":               {"standard", 1, refusal(500), after(5 * time.Second)},
		"a redirect":                      {"standard", 2, refusal(302), after(5 * time.Minute)},
		"the last wait":                   {"standard", 9, refusal(500), after(24 * time.Hour)},
		"no wait left":                    {"standard", 10, refusal(500), State{Status: Failed}},
		"gone":                            {"standard", 1, refusal(410), permanent},
		"gone, where that is retried":     {"moxlade", 1, refusal(410), after(2 * time.Second)},
		"a client error that is final":    {"hintadata", 1, refusal(404), permanent},
		"a client error that is not":      {"hintadata", 1, refusal(429), after(30 * time.Second)},
		"a denied destination":            {"moxlade", 1, Outcome{Kind: FailedForGood, Code: CodeDestinationDenied}, permanent},
		"an unknown outcome, retried":     {"standard", 1, unknown, after(5 * time.Second)},
		"an unknown outcome, held":        {"propraven", 1, unknown, State{Status: Held}},
		"an unknown last outcome, held":   {"propraven", 8, unknown, State{Status: Held}},
		"a known failure, where one held": {"propraven", 1, Outcome{Kind: FailedForNow, Code: CodeDNS}, after(time.Minute)},
	} {
		assert.Equal(t, c.want, NextState(retryOf(t, c.profile), c.nth, c.outcome, ended, 0.5), name)
	}
}

func TestJitterSpreadsTheWaitBothWays(t *testing.T) {
	t.Parallel()
	failure := Outcome{Kind: FailedForNow, Status: 500, Code: CodeHTTP}
	for chance, want := range map[float64]time.Duration{0: 4 * time.Second, 0.25: 4500 * time.Millisecond, 1: 6 * time.Second} {
		assert.WithinDuration(t, ended.Add(want), NextState(retryOf(t, "standard"), 1, failure, ended, chance).DueAt, time.Microsecond)
		assert.Equal(t, after(2*time.Second), NextState(retryOf(t, "moxlade"), 1, failure, ended, chance), "no jitter")
	}
}

func TestOnlyAnAttemptThatWouldBeRetriedMayLoseItsOutcome(t *testing.T) {
	t.Parallel()
	to := func(name string) *Destination {
		return &Destination{Profile: &profile.Profile{Retry: retryOf(t, name)}}
	}
	assert.True(t, to("standard").RetriesUnknown(9))
	assert.False(t, to("standard").RetriesUnknown(10), "the last")
	assert.False(t, to("propraven").RetriesUnknown(1), "held")
	assert.False(t, new(Destination).RetriesUnknown(1), "no profile")
}
