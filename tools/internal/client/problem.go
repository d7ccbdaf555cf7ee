package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/postrider-dev/postrider/internal/fault"
)

// Problem is a refusal. Code is empty if it came from something other than Postrider, such as a proxy.
type Problem struct {
	Status int          `json:"-"`
	Code   fault.Code   `json:"code"`
	Reason fault.Reason `json:"reason"`
	Detail string       `json:"detail"`
	// RetryAfter is zero if the server named no wait.
	RetryAfter time.Duration `json:"-"`
}

func newProblem(resp *http.Response, body []byte) *Problem {
	var problem Problem
	if err := json.Unmarshal(body, &problem); err != nil {
		problem = Problem{}
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	problem.Status, problem.RetryAfter = resp.StatusCode, time.Duration(seconds)*time.Second
	return &problem
}

func (p *Problem) Error() string {
	if p.Code == "" {
		return fmt.Sprintf("the server answered %d %s", p.Status, http.StatusText(p.Status))
	}
	return fmt.Sprintf("%s (%d %s)", p.Detail, p.Status, p.Code)
}

var refusedEvent = regexp.MustCompile(`(?s)^events\[(\d+)\][.:]? ?(.*)`)

// TakeEvent returns the event that a refusal names in a batch of that size, and removes its index from Detail.
func (p *Problem) TakeEvent(size int) (index int, named bool) {
	parts := refusedEvent.FindStringSubmatch(p.Detail)
	if parts == nil {
		return 0, false
	}
	index, err := strconv.Atoi(parts[1])
	if err != nil || index >= size {
		return 0, false
	}
	p.Detail = parts[2]
	return index, true
}

// Refused reports whether err is a Problem with the given code.
func Refused(err error, code fault.Code) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && problem.Code == code
}

// SlowDown reports whether err is a 429 that names a wait, and returns the wait. A spent quota does not count.
func SlowDown(err error) (time.Duration, bool) {
	problem, answered := errors.AsType[*Problem](err)
	if !answered || problem.Status != http.StatusTooManyRequests || problem.Code == fault.QuotaExceeded {
		return 0, false
	}
	return problem.RetryAfter, problem.RetryAfter > 0
}

// Transient reports whether the same request may succeed later: the server is busy, or did not answer.
func Transient(err error) bool {
	if problem, answered := errors.AsType[*Problem](err); answered {
		return problem.Status == http.StatusTooManyRequests || problem.Status >= http.StatusBadGateway && problem.Status <= http.StatusGatewayTimeout
	}
	_, unanswered := errors.AsType[*url.Error](err)
	failed, network := errors.AsType[*net.OpError](err)
	return unanswered || network && failed.Op == "read" || errors.Is(err, io.ErrUnexpectedEOF)
}
