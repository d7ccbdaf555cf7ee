package httppost

import (
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/egress"
)

// answered reads Retry-After as seconds or a date. Junk asks for no wait.
func answered(status int, retryAfter string) delivery.Outcome {
	if status/100 == 2 {
		return delivery.Outcome{Kind: delivery.Succeeded, Status: status}
	}
	outcome := delivery.Outcome{Kind: delivery.FailedForNow, Code: delivery.CodeHTTP, Status: status}
	retryAfter = strings.TrimSpace(retryAfter)
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		outcome.RetryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(retryAfter); err == nil {
		outcome.RetryAt = date
	}
	return outcome
}

// unanswered is an unknown outcome once there was a connection, since the request may have been written.
func unanswered(err error, connected bool) delivery.Outcome {
	outcome := delivery.Outcome{Kind: delivery.FailedForNow, Code: delivery.CodeTransport, Cause: err}
	if connected {
		outcome.Kind = delivery.Unknown
	}
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, egress.ErrDenied):
		outcome.Kind, outcome.Code = delivery.FailedForGood, delivery.CodeDestinationDenied
	case errors.Is(err, egress.ErrUnresolved):
		outcome.Code = delivery.CodeDNS
	case isNetErr && netErr.Timeout():
		outcome.Code = delivery.CodeTimeout
	case errors.Is(err, errHandshake):
		outcome.Code = delivery.CodeTLS
	}
	return outcome
}
