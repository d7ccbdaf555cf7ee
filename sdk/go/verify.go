// Package postrider verifies the webhooks that Postrider sends. It has no dependencies. Its subpackage client calls the API.
package postrider

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Tolerance is how far a request's timestamp may be from the receiver's clock.
const Tolerance = 5 * time.Minute

// Check names what a request failed.
type Check string

// The checks. The first two are mistakes in the receiver's own settings.
const (
	CheckProfile   Check = "profile"
	CheckSecret    Check = "secret"
	CheckHeader    Check = "header"
	CheckSignature Check = "signature"
	CheckTimestamp Check = "timestamp"
	CheckBody      Check = "body"
)

// WebhookVerificationError is every error that Verify returns. It never holds a secret.
type WebhookVerificationError struct {
	Check  Check
	Reason string
}

func (e *WebhookVerificationError) Error() string {
	return fmt.Sprintf("webhook failed its %s check: %s", e.Check, e.Reason)
}

func fail(check Check, format string, args ...any) error {
	return &WebhookVerificationError{Check: check, Reason: fmt.Sprintf(format, args...)}
}

// Verify checks a request and returns its body as an Event, which may be json.RawMessage. body must be the bytes
// as they arrived. Any one of the secrets may have signed it; empty ones are ignored. Numbers in an
// interface value are json.Number, so no digit is lost.
func Verify[Event any](body []byte, header http.Header, secrets []string, profile Profile) (Event, error) {
	return VerifyAt[Event](body, header, secrets, profile, time.Now())
}

// VerifyAt is Verify at a given time, for tests and for requests that were stored.
func VerifyAt[Event any](body []byte, header http.Header, secrets []string, profile Profile, now time.Time) (Event, error) {
	var event Event
	scheme, known := schemes[profile]
	if !known {
		return event, fail(CheckProfile, "%q is unknown; use standard, propraven, moxlade or hintadata", profile)
	}
	keys, err := scheme.keys(secrets)
	if err != nil {
		return event, err
	}
	claim, err := scheme.read(header)
	if err != nil {
		return event, err
	}
	if !claim.signedByAny(keys, body) {
		return event, fail(CheckSignature, "no signature matches; check the secret, and pass the raw body, not JSON that was parsed and written again")
	}
	if now.Sub(claim.sent).Abs() > Tolerance {
		return event, fail(CheckTimestamp, "it is more than five minutes from this clock")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&event); err != nil {
		return event, fail(CheckBody, "it is genuine, but could not be parsed: %v", err)
	}
	return event, nil
}
