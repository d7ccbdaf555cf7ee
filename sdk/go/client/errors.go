package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longestRetryAfter is the longest Retry-After that a call waits for. After a longer one it fails at once.
const longestRetryAfter = time.Minute

// Error is a call that was refused, or got no answer. If the context ended it, errors.Is finds the context's error.
type Error struct {
	// Status is the HTTP status, or 0 without an answer.
	Status int `json:"-"`
	// Code is the API's stable code, such as "not_found". The client adds "connection_failed", "timeout",
	// "cancelled" and "unexpected_response".
	Code string `json:"code"`
	// Reason tells a few errors from others with the same code.
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	// Errors lists the fields that were refused.
	Errors     []FieldError  `json:"errors"`
	RetryAfter time.Duration `json:"-"`
	// IdempotencyKey is the key of a POST. Repeat the call under it later, and it takes effect once.
	IdempotencyKey string `json:"-"`

	cause error
}

// FieldError is what is wrong with one field of a request.
type FieldError struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return fmt.Sprintf("postrider: %s: %s", e.Code, e.Detail)
	}
	return fmt.Sprintf("postrider: %d %s: %s", e.Status, e.Code, e.Detail)
}

// Unwrap returns the error of the network or the context, if there was one.
func (e *Error) Unwrap() error { return e.cause }

// ErrorCode returns the Code of the [*Error] in err's chain, or "".
func ErrorCode(err error) string {
	if failure := new(Error); errors.As(err, &failure) {
		return failure.Code
	}
	return ""
}

func unanswered(cause error) *Error {
	code := "connection_failed"
	switch {
	case errors.Is(cause, context.DeadlineExceeded):
		code = "timeout"
	case errors.Is(cause, context.Canceled):
		code = "cancelled"
	}
	return &Error{Code: code, Detail: cause.Error(), cause: cause}
}

// refused reads a problem document, or describes what a proxy sent in its place.
func refused(resp *http.Response, body []byte) *Error {
	e := new(Error)
	if json.Unmarshal(body, e) != nil || e.Code == "" {
		text := strings.Join(strings.Fields(string(body[:min(len(body), 200)])), " ")
		e = &Error{Code: "unexpected_response", Detail: fmt.Sprintf("the answer is not the API's: %q", text)}
		switch status := resp.StatusCode; {
		case status == http.StatusTooManyRequests:
			e.Code = "rate_limited"
		case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
			e.Code = "unavailable"
		case status/100 == 3:
			e.Detail = fmt.Sprintf("a redirect to %q, which is not followed", resp.Header.Get("Location"))
		}
	}
	e.Status = resp.StatusCode
	after := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		e.RetryAfter = max(0, time.Until(date))
	}
	return e
}

// retryable reports whether the same request may soon succeed.
func (e *Error) retryable() bool {
	// These share their statuses with passing faults. A test event that waited would be a second test.
	if e.Code == "quota_exceeded" || e.Code == "delivery_unavailable" || e.Reason == "tested_recently" || e.RetryAfter > longestRetryAfter {
		return false
	}
	return e.Status == 0 || e.Status == http.StatusTooManyRequests || e.Status >= http.StatusBadGateway && e.Status <= http.StatusGatewayTimeout
}

func jitter(wait time.Duration) time.Duration {
	return time.Duration(float64(wait) * (1 - rand.Float64()/2))
}

func sleep(ctx context.Context, wait time.Duration) error {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err()
}
