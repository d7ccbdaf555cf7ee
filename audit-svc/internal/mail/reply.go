package mail

import (
	"regexp"
	"strings"

	gomail "github.com/wneessen/go-mail"
)

// outcome is how a try ended.
type outcome int

const (
	sent        outcome = iota
	refused             // the recipient will never be taken
	deferred            // this message may be taken later
	unavailable         // no message would be taken now
	unwanted            // it is dropped without being sent
)

// classifyReply reads a reply's code, or zero for none, and its text. Only a refusal of the recipient is final:
// the operator can mend any other, and servers such as Postfix hold those back until RCPT TO or the end of the data.
func classifyReply(step gomail.SendErrReason, code int, text string) outcome {
	const closing, loginRequired = 421, 530
	aboutMessage := step == gomail.ErrSMTPRcptTo || step == gomail.ErrSMTPData || step == gomail.ErrSMTPDataClose
	switch {
	case !aboutMessage || code == 0 || code == closing || code == loginRequired:
		return unavailable
	case code >= 500 && step == gomail.ErrSMTPRcptTo && blamesRecipient(text): // later, "mailbox full" may mean the sender's
		return refused
	default:
		return deferred
	}
}

var (
	quotedAddress  = regexp.MustCompile(`<[^>]*>|\S*@\S*`)
	enhancedStatus = regexp.MustCompile(`\b5\d\d "?(5\.\d+\.\d+)\b`)
	// noSuchRecipient is how servers say it when their status code does not.
	noSuchRecipient = regexp.MustCompile(`recipient address rejected|unroute?able address|` +
		`(no such|unknown|invalid) (user|mailbox|recipient)|(user|mailbox|recipient) (unknown|unavailable|not found)`)
)

// blamesRecipient goes by the status codes of RFC 3463 and RFC 7505, and then by the words.
func blamesRecipient(reply string) bool {
	reply = quotedAddress.ReplaceAllString(strings.ToLower(reply), "")
	if strings.Contains(reply, "sender") {
		return false
	}
	var status string
	if found := enhancedStatus.FindStringSubmatch(reply); found != nil {
		status = found[1]
	}
	switch status {
	case "5.1.1", "5.1.2", "5.1.3", "5.1.4", "5.1.6", "5.1.10", "5.2.1", "5.2.2":
		return true
	}
	// 5.7 is policy. Postfix also says "Recipient address rejected: Access denied" to a client that has not logged in.
	return !strings.HasPrefix(status, "5.7.") && noSuchRecipient.MatchString(reply)
}
