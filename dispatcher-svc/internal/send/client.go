// Package send makes one attempt: exactly one HTTP POST, through the egress guard, with a
// bounded cost whatever the receiver does.
package send

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	"github.com/postrider-dev/postrider/internal/egress"
)

const (
	userAgent = "Postrider/1.0"

	// A response body is read only to keep its connection, so a long or slow one is not worth it.
	maxDiscardBytes = 32 << 10
	maxDiscardTime  = 100 * time.Millisecond
)

// Request is one attempt. Post takes over Header and Body: it adds to Header, and net/http
// may still be reading both after an early answer, so neither may be changed or recycled.
type Request struct {
	URL    *url.URL
	Header http.Header
	Body   []byte
	Policy egress.Policy
	// Deadline, on the real clock, covers everything from DNS to the status line.
	Deadline time.Time
}

// Client sends attempts over pooled connections. It is safe for concurrent use.
type Client struct {
	// A Policy only decides whether a URL may reach public addresses. With a pool for each
	// answer, no request can borrow a connection that its own dial would have been refused.
	public, allowedOnly *http.Transport

	contentType, userAgent []string
}

// NewClient returns a Client that dials through guard and trusts roots, or the system's if nil.
func NewClient(guard *egress.Guard, roots *x509.CertPool) *Client {
	config := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(maxIdleConns)}
	return &Client{
		public:      newTransport(guard.DialPublic, config),
		allowedOnly: newTransport(guard.DialAllowed, config),
		contentType: []string{"application/json"},
		userAgent:   []string{userAgent},
	}
}

// Close drops the idle connections. Call it after the last Post has returned.
func (c *Client) Close() {
	c.public.CloseIdleConnections()
	c.allowedOnly.CloseIdleConnections()
}

// Post sends the request at most once. Redirects are not followed.
func (c *Client) Post(ctx context.Context, r Request) Result {
	transport := c.allowedOnly
	if r.Policy.Admits(r.URL) {
		transport = c.public
	}
	ctx, cancel := context.WithDeadline(ctx, r.Deadline)
	defer cancel()

	a := newAttempt(ctx)
	response, err := transport.RoundTrip(c.newRequest(r).WithContext(httptrace.WithClientTrace(a, &a.trace)))
	if err != nil {
		if status := a.status.Load(); status != 0 {
			return answered(int(status), "")
		}
		return unanswered(err, a.connected.Load())
	}
	defer response.Body.Close()
	discardBody(response, cancel)
	return answered(response.StatusCode, response.Header.Get("Retry-After"))
}

// newRequest leaves GetBody nil. With it, net/http sends a request that carries an
// Idempotency-Key a second time when a reused connection breaks.
func (c *Client) newRequest(r Request) *http.Request {
	header := r.Header
	if header == nil {
		header = make(http.Header, 2)
	}
	header["Content-Type"] = c.contentType
	if len(header["User-Agent"]) == 0 {
		header["User-Agent"] = c.userAgent
	}
	return &http.Request{
		Method: http.MethodPost,
		URL:    r.URL,
		Header: header,
		// net/http recognises this pair of types, and writes headers and body in one packet.
		Body:          io.NopCloser(bytes.NewReader(r.Body)),
		ContentLength: int64(len(r.Body)),
	}
}

func discardBody(response *http.Response, abort func()) {
	// After a 101 the body is the bare connection, which abort would not interrupt.
	if response.Body == http.NoBody || response.Close || response.ContentLength > maxDiscardBytes || response.StatusCode < http.StatusOK {
		return
	}
	timer := time.AfterFunc(maxDiscardTime, abort)
	defer timer.Stop()
	_, _ = io.CopyN(io.Discard, response.Body, maxDiscardBytes+1) // A failure costs only the connection.
}
