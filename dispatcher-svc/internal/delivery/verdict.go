package delivery

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/send"
	"github.com/postrider-dev/postrider/internal/profile"
)

// Verdict is what follows an attempt.
type Verdict struct {
	Status Status
	// DueAt is the time of the next attempt, if Status is Pending.
	DueAt time.Time
	// Permanent marks a failure that trying again would not mend.
	Permanent bool
}

// NextState decides what follows the nth attempt of a cycle, which ended at the
// given time. Chance, from 0 to 1, places the wait within its jitter.
func NextState(retry profile.Retry, nth int, result send.Result, ended time.Time, chance float64) Verdict {
	switch {
	case result.Code == "":
		return Verdict{Status: Delivered}
	case result.Code == send.CodeDestinationDenied, retry.Never.Has(result.Status), retry.Disable.Has(result.Status):
		return Verdict{Status: Failed, Permanent: true}
	case result.Unknown && retry.Unknown == profile.UnknownHeld:
		return Verdict{Status: Held}
	case nth > len(retry.Waits):
		return Verdict{Status: Failed}
	}
	wait := time.Duration(float64(retry.Waits[nth-1]) * (1 + retry.Jitter*(2*chance-1)))
	floor := retryAfter(result.RetryAfter, ended, retry.RetryAfterCap)
	return Verdict{Status: Pending, DueAt: ended.Add(max(wait, floor))}
}

// retryAfter reads the header's seconds or date, up to limit. Junk asks for no wait.
func retryAfter(header string, now time.Time, limit time.Duration) time.Duration {
	header = strings.TrimSpace(header)
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, limit)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(date.Sub(now), limit)
	}
	return 0
}
