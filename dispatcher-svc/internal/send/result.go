package send

import (
	"errors"
	"net"

	"github.com/postrider-dev/postrider/internal/egress"
)

// The error codes of a failed attempt, as customers see them.
const (
	CodeHTTP              = "http"
	CodeDNS               = "dns"
	CodeTLS               = "tls"
	CodeTimeout           = "timeout"
	CodeTransport         = "transport"
	CodeDestinationDenied = "destination_denied"
)

// Result is the outcome of an attempt.
type Result struct {
	// Status is 0 if none came.
	Status int
	// RetryAfter is the header as the receiver sent it.
	RetryAfter string
	// Code is empty for a 2xx status.
	Code string
	// Unknown means that the request may have been written and no status came.
	Unknown bool
}

func answered(status int, retryAfter string) Result {
	result := Result{Status: status, RetryAfter: retryAfter}
	if status/100 != 2 {
		result.Code = CodeHTTP
	}
	return result
}

func unanswered(err error, connected bool) Result {
	result := Result{Code: CodeTransport, Unknown: connected}
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, egress.ErrDenied):
		result.Code = CodeDestinationDenied
	case errors.Is(err, egress.ErrUnresolved):
		result.Code = CodeDNS
	case isNetErr && netErr.Timeout():
		result.Code = CodeTimeout
	case errors.Is(err, errHandshake):
		result.Code = CodeTLS
	}
	return result
}
