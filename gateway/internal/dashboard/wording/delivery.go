// Package wording turns the API's codes into the dashboard's sentences.
package wording

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/postrider-dev/postrider/internal/profile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Explanation describes a delivery's state to a customer.
type Explanation struct{ Headline, Why, Advice string }

type reason struct{ outcome, advice string }

var reasons = map[string]reason{
	"http":                 {"Your server answered with an error", "Look in your server's log at the time of the attempt."},
	"dns":                  {"The host name could not be found", "Check the URL's spelling and the name's DNS records."},
	"tls":                  {"No secure connection could be made", "Check that the certificate is current, names this host and comes with its intermediates."},
	"timeout":              {"Your server did not answer in time", "Answer first, and do the slow work afterwards."},
	"transport":            {"The connection was refused or cut off", "Check that your server is running, and that no firewall blocks it."},
	"destination_denied":   {"The URL leads to an address that may not be sent to", "Use a public HTTPS address."},
	"auth":                 {"We could not sign in", "Check the endpoint's token URL, client id, client secret and scopes."},
	"rejected":             {"The destination refused it", "Check that the queue, topic, exchange or bucket exists and has room."},
	"cancelled_by_user":    {"It was cancelled by hand", "There is nothing to do."},
	"event_erased":         {"The operator erased the event", "There is nothing to do."},
	"encryption":           {"We cannot read this endpoint's secret", "The fault is ours. It will be sent once that is mended."},
	"quota_exceeded":       {"The day's quota of events was used up", "Retry it after midnight UTC, or with a larger quota."},
	"source_changed":       {"A newer version of the event replaced it", "There is nothing to do."},
	"source_expired":       {"The event expired before it could be sent", "There is nothing to do."},
	"subscription_changed": {"The endpoint's URL, events or filter changed while it waited", "Later events follow the new settings."},
	"subscription_removed": {"The endpoint was deleted while it waited", "There is nothing to do."},
	"test_mode":            {"Test mode never sends", "Sign in with a live key to send for real."},
	"too_large":            {"The event makes a request that is too large to send", "Tell the sender; your endpoint was not called."},
	"too_old":              {"It was still unfinished after 30 days", "Check that the endpoint is active and answers."},
}

// handedReasons replace those of reasons for a queue or a bucket.
var handedReasons = map[string]reason{
	"auth":               {"The destination refused the credentials or their permission", "Check that they are current, and may write there."},
	"too_large":          {"The message is too large for the destination", "Raise the destination's limit, or give the endpoint a smaller body. Then retry it."},
	"timeout":            {"The destination did not confirm it in time", "Check that it is running, and is not overloaded or out of space."},
	"dns":                {"The host name could not be found", "Check the address's spelling and the name's DNS records."},
	"destination_denied": {"The destination has an address that may not be sent to", "Use a public address with TLS."},
}

// unanswered are the codes of attempts that got no status.
var unanswered = []string{"dns", "tls", "timeout", "transport", "destination_denied", "auth", "rejected"}

// Outcome says how an attempt or a delivery ended.
func Outcome(code string, status int32) string {
	if status != 0 && (code == "" || code == "http") {
		return strings.TrimSpace(fmt.Sprintf("Your server answered %d %s", status, http.StatusText(int(status))))
	}
	if known, ok := reasons[code]; ok {
		return known.outcome
	}
	return code
}

// leaseEnded is what the code timeout means for an endpoint that pulls.
var leaseEnded = reason{"It was pulled, but not acknowledged in time", "Acknowledge each delivery before its lease ends, or ask for a longer lease."}

// Attempt says how an attempt ended, or what it waits for. The endpoint may be nil.
func Attempt(a *postriderv1.Attempt, to *postriderv1.Webhook) string {
	pulled, handed := wentTo(a, to)
	switch outcome := Outcome(a.GetErrorCode(), a.GetHttpStatus()); {
	case a.GetErrorCode() == "timeout" && pulled:
		return leaseEnded.outcome
	case handed && handedReasons[a.GetErrorCode()].outcome != "":
		return handedReasons[a.GetErrorCode()].outcome
	case outcome != "":
		return outcome
	case a.GetFinishedAt() != nil && handed:
		return "Stored by the destination"
	case a.GetFinishedAt() != nil:
		return "Acknowledged"
	case pulled:
		return "Pulled, and not yet acknowledged"
	default:
		return "Waiting for the answer"
	}
}

// wentTo says what kind of destination an attempt had. The endpoint may have changed since, so it only stands in for a missing address.
func wentTo(a *postriderv1.Attempt, to *postriderv1.Webhook) (pulled, handed bool) {
	address := strings.ToLower(a.GetUrl())
	if address == "" {
		return Pulled(to), Handed(to)
	}
	pulled = address == profile.PullName
	return pulled, !pulled && !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://")
}

// Failures names the deliveries that have an error code. The endpoint is nil if they are those of several.
func Failures(code string, to *postriderv1.Webhook) string {
	if code == "timeout" && to == nil {
		return "No answer or acknowledgement came in time"
	}
	return Attempt(&postriderv1.Attempt{ErrorCode: &code}, to)
}

func lastAttempt(d *postriderv1.Delivery) *postriderv1.Attempt {
	if history := d.GetAttemptHistory(); len(history) > 0 {
		return history[len(history)-1]
	}
	return nil
}

// MarkedArrived reports whether a delivery counts as delivered on someone's word, and not by its last attempt.
func MarkedArrived(d *postriderv1.Delivery) bool {
	return d.GetStatus() == "delivered" && (d.GetLastErrorCode() != "" || lastAttempt(d).GetErrorCode() != "")
}

func advice(code string, status int32) string {
	switch {
	case code != "http":
	case status/100 == 3:
		return "Redirects are not followed. Set the endpoint's URL to the final address."
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "Check that your server has the current secret, and verifies the raw body."
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return "Check that the URL's path is right and takes a POST."
	case status == http.StatusGone:
		return "That status asks us to stop. If it was a mistake, mend it and see that the endpoint is active."
	case status == http.StatusRequestEntityTooLarge:
		return "Let your server take larger bodies."
	case status == http.StatusTooManyRequests:
		return "Give the endpoint a rate limit that your server can keep up with."
	}
	return reasons[code].advice
}

// Delivery says why a delivery failed or what it waits for, and what to do. The endpoint may be nil.
func Delivery(d *postriderv1.Delivery, to *postriderv1.Webhook) Explanation {
	code, status := d.GetLastErrorCode(), d.GetLastResponseStatus()
	pulled, handed := wentTo(lastAttempt(d), to)
	explanation := Explanation{Advice: advice(code, status)}
	if outcome := Outcome(code, status); outcome != "" {
		explanation.Why = outcome + "."
	}
	switch ofQueue, differs := handedReasons[code]; {
	case differs && handed:
		explanation = Explanation{Why: ofQueue.outcome + ".", Advice: ofQueue.advice}
	case code == "timeout" && pulled:
		explanation = Explanation{Why: leaseEnded.outcome + ".", Advice: leaseEnded.advice}
	case code == "http" && status == http.StatusUnauthorized && to.GetAuth() != nil:
		explanation.Advice = "Check the credentials under the endpoint's authentication, and that your server has the current secret."
	}
	// The code and the status explain an answer or a cancellation, but only the detail says why a connection failed.
	if detail := d.GetLastErrorDetail(); detail != "" && (slices.Contains(unanswered, code) || code == "too_large" && handed) {
		explanation = Explanation{Why: detail}
	}
	switch d.GetStatus() {
	case "delivered":
		if MarkedArrived(d) {
			return Explanation{Headline: "Marked as arrived", Why: "No answer confirmed it, and someone marked it as arrived by hand."}
		}
		if status == 0 && pulled {
			explanation.Why = "Your program acknowledged it."
		} else if status == 0 && handed {
			explanation.Why = "The destination confirmed that it has stored it."
		}
		explanation.Headline, explanation.Advice = "Delivered", ""
	case "sending":
		explanation = Explanation{Headline: "Being sent now", Why: "We are waiting for your server's answer."}
		if pulled {
			explanation = Explanation{Headline: "Pulled", Why: "We are waiting for your program to acknowledge it."}
		} else if handed {
			explanation.Why = "We are waiting for the destination to confirm it."
		}
	case "failed":
		explanation.Headline = "Failed, and will not be tried again by itself"
	case "cancelled":
		explanation.Headline = "Cancelled"
	case "held":
		explanation.Headline = "We do not know whether it arrived"
		explanation.Advice = "It is not sent again by itself, so that you never get it twice. Look for the event's id in your records, then say what you found."
	default:
		if code == "" {
			explanation.Why = "" // one that is sent again may still have the status of its success
		}
		explanation.waitFor(d.GetWaitingFor())
	}
	return explanation
}

func (e *Explanation) waitFor(waitingFor string) {
	switch waitingFor {
	case "retry":
		e.Headline = "Waiting to be tried again"
	case "cooldown":
		e.Headline = "Waiting, because the endpoint has been failing"
		e.Advice = strings.TrimSpace(e.Advice + " One delivery is tried when the cooldown ends, and the rest follow if it succeeds.")
	case "order":
		e.Headline = "Waiting for an earlier delivery"
		e.Advice = "This endpoint gets its events in order. This one follows once the earlier ones are delivered, have failed for good or are cancelled."
	case "pull":
		e.Headline = "Waiting to be pulled"
		e.Advice = strings.TrimSpace(e.Advice + " Your program can fetch it now; the endpoint's page shows how.")
	case "paused":
		e.Headline, e.Advice = "Waiting, because the endpoint is paused", "Resume the endpoint to send it."
	case "lapsed":
		e.Headline, e.Advice = "Waiting, because your plan has lapsed", "It will be sent when the plan is renewed."
	case "outage":
		e.Headline, e.Advice = "Waiting, because we cannot send just now", "The fault is ours, and costs no attempt. It will be sent once that is mended."
	default:
		e.Headline = "Waiting for its turn"
		if e.Why == "" {
			e.Advice = "If this lasts, raise the endpoint's rate limit or its requests at once."
		}
	}
}
