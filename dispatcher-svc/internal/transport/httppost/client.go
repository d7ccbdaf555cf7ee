// Package httppost is the transport of webhooks: exactly one HTTP POST, through the egress guard, with a
// bounded cost whatever the receiver does.
package httppost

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

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/egress"
)

const (
	userAgent = "Postrider/1.0"

	// A response body is read only to keep its connection, so a long or slow one is not worth it.
	maxDiscardBytes = 32 << 10
	maxDiscardTime  = 100 * time.Millisecond
)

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

// Close drops the idle connections. Call it after the last Send has returned.
func (c *Client) Close() {
	c.public.CloseIdleConnections()
	c.allowedOnly.CloseIdleConnections()
}

// Send implements transport.Transport. The deadline covers everything from DNS to the status line. Redirects are not followed.
func (c *Client) Send(ctx context.Context, to *delivery.Destination, message delivery.Message) delivery.Outcome {
	transport := c.allowedOnly
	if to.Profile.Egress().Admits(to.URL) {
		transport = c.public
	}
	a := newAttempt(ctx)
	response, err := transport.RoundTrip(c.newRequest(to.URL, message).WithContext(httptrace.WithClientTrace(a, &a.trace)))
	if err != nil {
		if status := a.status.Load(); status != 0 {
			return answered(int(status), "")
		}
		return unanswered(err, a.connected.Load())
	}
	defer response.Body.Close()
	discardBody(response)
	return answered(response.StatusCode, response.Header.Get("Retry-After"))
}

// newRequest leaves GetBody nil. With it, net/http sends a request that carries an
// Idempotency-Key a second time when a reused connection breaks.
func (c *Client) newRequest(to *url.URL, message delivery.Message) *http.Request {
	header := http.Header(message.Header)
	if header == nil {
		header = make(http.Header, 2)
	}
	header["Content-Type"] = c.contentType
	if len(header["User-Agent"]) == 0 {
		header["User-Agent"] = c.userAgent
	}
	return &http.Request{
		Method: http.MethodPost,
		URL:    to,
		Header: header,
		// net/http recognises this pair of types, and writes headers and body in one packet.
		Body:          io.NopCloser(bytes.NewReader(message.Body)),
		ContentLength: int64(len(message.Body)),
	}
}

func discardBody(response *http.Response) {
	// After a 101 the body is the bare connection, which is not to be kept.
	if response.Body == http.NoBody || response.Close || response.ContentLength > maxDiscardBytes || response.StatusCode < http.StatusOK {
		return
	}
	timer := time.AfterFunc(maxDiscardTime, func() { _ = response.Body.Close() }) // which ends the read
	defer timer.Stop()
	_, _ = io.CopyN(io.Discard, response.Body, maxDiscardBytes+1) // A failure costs only the connection.
}
