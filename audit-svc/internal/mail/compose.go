package mail

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	gomail "github.com/wneessen/go-mail"
)

// maxSubject is in characters. It keeps a subject without spaces under SMTP's limit for a line.
const maxSubject = 200

// OneLine makes a customer's text safe to put in a line: it cannot start another, or steer a terminal.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}

func (s *Server) compose(m queued) (*gomail.Msg, error) {
	msg := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := msg.To(m.To); err != nil {
		return nil, err
	}
	msg.FromMailAddress(s.from)
	msg.Subject(fmt.Sprintf("%.*s", maxSubject, OneLine(m.Subject)))
	// A digest, since an ID may hold characters that a Message-ID may not.
	digest, domain := sha256.Sum256([]byte(m.ID)), s.from.Address[strings.LastIndexByte(s.from.Address, '@')+1:]
	msg.SetMessageIDWithValue(fmt.Sprintf("%x@%s", digest[:16], domain))
	msg.SetDateWithValue(m.CreatedAt)
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	msg.SetBodyString(gomail.TypeTextPlain, m.Body)
	return msg, nil
}
