package delivery

import (
	"fmt"
	"strings"
	"unicode"
)

// DetailLeaseExpired explains an attempt whose dispatcher never reported.
const DetailLeaseExpired = "Our sender stopped before it recorded an answer, so the request may or may not have arrived; the fault is ours."

// DetailUnacknowledged explains an attempt that was pulled, and whose lease ran out.
const DetailUnacknowledged = "It was pulled and not acknowledged before its lease ended; acknowledge sooner, or ask for a longer lease."

// maxDetail is the most characters that a detail keeps, since a delivery stores one for each failed attempt.
const maxDetail = 400

// ErrorDetail returns the sentence that is stored and shown, or "" for a success. A detail may quote the
// receiver, so it is made one bounded line of valid text: a NUL would fail the whole batch that is recorded with it.
func (o Outcome) ErrorDetail() string {
	if o.Code == "" {
		return ""
	}
	detail := strings.Join(strings.FieldsFunc(o.Detail, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
	runes := []rune(detail) // replaces broken UTF-8
	switch {
	case len(runes) == 0:
		return GeneralDetail(o.Code, o.Status)
	case len(runes) > maxDetail:
		return string(runes[:maxDetail-1]) + "…"
	default:
		return string(runes)
	}
}

// ResponseText returns the kept answer as text that Postgres takes, or nil if none is kept.
func (o Outcome) ResponseText() []byte {
	if o.Response == nil {
		return nil
	}
	const replacement = string(unicode.ReplacementChar)
	text := strings.ReplaceAll(strings.ToValidUTF8(string(o.Response), replacement), "\x00", replacement)
	// A replacement is longer than the byte that it stands for.
	return append([]byte{}, strings.ToValidUTF8(text[:min(len(text), MaxResponse)], "")...)
}

var generalDetails = map[string]string{
	CodeDNS:                 "The host name did not resolve; check the URL's spelling and the name's DNS records.",
	CodeTLS:                 "The TLS handshake failed; check the certificate's name, chain and expiry.",
	CodeTimeout:             "No answer came in time; answer first, and do slow work afterwards.",
	CodeTransport:           "The connection failed; check that the receiver is running and reachable.",
	CodeDestinationDenied:   "The URL leads to an address that is not allowed; use a public one.",
	CodeAuth:                "Signing in to the destination failed; check its credentials and their permissions.",
	CodeRejected:            "The destination refused the message; check that it exists, and look in its log.",
	CodeCancelledByUser:     "Someone cancelled the delivery while it waited; the audit trail says who.",
	CodeEncryption:          "We cannot use the signing key, so nothing is sent; the fault is ours, unless the webhook's page says that its key needs a rotation.",
	CodeEventErased:         "The sender erased the event before it was delivered, so there is nothing to mend.",
	CodeQuotaExceeded:       "The day's quota of events was used up; retry after midnight UTC, or with a larger quota.",
	CodeSourceChanged:       "A newer revision superseded the event, so there is nothing to mend.",
	CodeSourceExpired:       "The event expired before it was delivered, so it is no longer sent.",
	CodeSubscriptionChanged: "The webhook's URL, events or filter changed while the delivery waited; later events follow the new settings.",
	CodeSubscriptionRemoved: "The webhook was deleted while the delivery waited, so there is nothing to mend.",
	CodeTestMode:            "Test mode never sends; use a live key to send for real.",
	CodeTooLarge:            "The event's data makes a body over 4 MiB or a header over 64 KiB, or is too much for the webhook's own template, so it was not sent; simplify the template, or tell the sender.",
	CodeTooOld:              "The delivery was still unfinished after 30 days; check that the webhook is enabled and its receiver answers.",
}

// GeneralDetail says what an error code and a status tell by themselves. It serves the codes
// that no attempt causes, and the attempts of the first release, which stores no detail.
func GeneralDetail(code string, status int) string {
	if code == CodeHTTP {
		return fmt.Sprintf("The receiver answered %d, and only a 2xx status counts as delivered; look in its log.", status)
	}
	return generalDetails[code]
}
