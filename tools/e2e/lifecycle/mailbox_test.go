package lifecycle_test

import (
	"fmt"
	"io"
	"net"
	"net/mail"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// mailbox is an SMTP server on loopback that keeps the subjects of what it accepts.
type mailbox struct {
	url string
	// down makes it turn senders away, and refusals counts them.
	down     atomic.Bool
	refusals atomic.Int32

	mu       sync.Mutex
	subjects map[string][]string // by recipient
}

func startMailbox(t *testing.T) *mailbox {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	box := &mailbox{url: "smtp://" + listener.Addr().String(), subjects: map[string][]string{}}
	server := smtp.NewServer(box)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // It ends when the listener is closed.
	t.Cleanup(func() {
		_ = listener.Close()
		_ = server.Close()
		serving.Wait()
	})
	return box
}

// await waits for at least n mails to an address, and returns the subjects of all so far.
func (b *mailbox) await(t *testing.T, address string, n int) (subjects []string) {
	t.Helper()
	rig.Await(t, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if subjects = slices.Clone(b.subjects[address]); len(subjects) < n {
			return fmt.Errorf("%s has %d of %d mails", address, len(subjects), n)
		}
		return nil
	})
	return subjects
}

func (b *mailbox) NewSession(*smtp.Conn) (smtp.Session, error) {
	if b.down.Load() {
		b.refusals.Add(1)
		return nil, &smtp.SMTPError{Code: 421, Message: "try later"}
	}
	return &mailSession{box: b}, nil
}

type mailSession struct {
	box       *mailbox
	recipient string
}

func (*mailSession) Mail(string, *smtp.MailOptions) error { return nil }
func (*mailSession) Reset()                               {}
func (*mailSession) Logout() error                        { return nil }

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.recipient = to
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	s.box.mu.Lock()
	defer s.box.mu.Unlock()
	s.box.subjects[s.recipient] = append(s.box.subjects[s.recipient], message.Header.Get("Subject"))
	return nil
}
