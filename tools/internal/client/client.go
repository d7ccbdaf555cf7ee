// Package client calls Postrider's JSON routes with the messages of the gRPC contract.
package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	// requestTimeout must outlast the longest wait of a pull, which is 30 seconds.
	requestTimeout = time.Minute
	// idleConnections lets each of many concurrent callers keep its connection.
	idleConnections = 256
	maxAnswer       = 64 << 20
)

// Client has the methods of the gRPC services, and calls one server with one key. It is safe for concurrent use.
type Client struct {
	postriderv1.AccountServiceClient
	postriderv1.AuditServiceClient
	postriderv1.BacklogServiceClient
	postriderv1.DeliveryServiceClient
	postriderv1.ErasureServiceClient
	postriderv1.EventErasureServiceClient
	postriderv1.EventTypeServiceClient
	postriderv1.ImportServiceClient
	postriderv1.IncidentServiceClient
	postriderv1.KeyServiceClient
	postriderv1.LimitServiceClient
	postriderv1.MetricsServiceClient
	postriderv1.PublishServiceClient
	postriderv1.PullServiceClient
	postriderv1.ReceiverServiceClient
	postriderv1.RotationServiceClient
	postriderv1.SessionServiceClient
	postriderv1.SigningKeyServiceClient
	postriderv1.WebhookServiceClient
	postriderv1.WorkspaceServiceClient

	url    string
	header http.Header
	http   *http.Client
	// answered is shared with the clients made from this one.
	answered *atomic.Bool
}

// New returns a client for the gateway at url.
func New(url, key string) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = idleConnections, idleConnections
	bare := Client{url: strings.TrimSuffix(url, "/"), header: http.Header{"Content-Type": {"application/json"}}, answered: new(atomic.Bool)}
	bare.http = &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse // following one would turn a POST into a GET
	}}
	return bare.WithKey(key)
}

// WithKey returns a client that shares c's connections and calls with another key.
func (c *Client) WithKey(key string) *Client { return c.With(auth.AuthorizationHeader, "Bearer "+key) }

// With returns a client that shares c's connections and also sends a header.
func (c *Client) With(name, value string) *Client {
	next := &Client{url: c.url, header: c.header.Clone(), http: c.http, answered: c.answered}
	next.header.Set(name, value)
	conn := routes{next}
	next.AccountServiceClient = postriderv1.NewAccountServiceClient(conn)
	next.AuditServiceClient = postriderv1.NewAuditServiceClient(conn)
	next.BacklogServiceClient = postriderv1.NewBacklogServiceClient(conn)
	next.DeliveryServiceClient = postriderv1.NewDeliveryServiceClient(conn)
	next.ErasureServiceClient = postriderv1.NewErasureServiceClient(conn)
	next.EventErasureServiceClient = postriderv1.NewEventErasureServiceClient(conn)
	next.EventTypeServiceClient = postriderv1.NewEventTypeServiceClient(conn)
	next.ImportServiceClient = postriderv1.NewImportServiceClient(conn)
	next.IncidentServiceClient = postriderv1.NewIncidentServiceClient(conn)
	next.KeyServiceClient = postriderv1.NewKeyServiceClient(conn)
	next.LimitServiceClient = postriderv1.NewLimitServiceClient(conn)
	next.MetricsServiceClient = postriderv1.NewMetricsServiceClient(conn)
	next.PublishServiceClient = postriderv1.NewPublishServiceClient(conn)
	next.PullServiceClient = postriderv1.NewPullServiceClient(conn)
	next.ReceiverServiceClient = postriderv1.NewReceiverServiceClient(conn)
	next.RotationServiceClient = postriderv1.NewRotationServiceClient(conn)
	next.SessionServiceClient = postriderv1.NewSessionServiceClient(conn)
	next.SigningKeyServiceClient = postriderv1.NewSigningKeyServiceClient(conn)
	next.WebhookServiceClient = postriderv1.NewWebhookServiceClient(conn)
	next.WorkspaceServiceClient = postriderv1.NewWorkspaceServiceClient(conn)
	return next
}

// HasAnswered reports whether the server has answered anything yet.
func (c *Client) HasAnswered() bool { return c.answered.Load() }

// Close drops the connections that are not in use.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Do sends a body that is JSON already, and returns the answer's. A status
// outside 2xx is a *Problem.
func (c *Client) Do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	answer, err := c.Stream(ctx, method, path, bytes.NewReader(body), len(body))
	if err != nil {
		return nil, err
	}
	return readAnswer(answer, method, path)
}

// Stream is Do for a body of the given length that is sent as it is read. The caller reads the answer and closes it.
func (c *Client) Stream(ctx context.Context, method, path string, body io.Reader, length int) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return nil, err
	}
	req.Header, req.ContentLength = c.header.Clone(), int64(length)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	c.answered.Store(true)
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	answer, err := readAnswer(resp.Body, method, path)
	if err != nil {
		return nil, err
	}
	return nil, newProblem(resp, answer)
}

func readAnswer(body io.ReadCloser, method, path string) ([]byte, error) {
	defer body.Close()
	answer, err := io.ReadAll(io.LimitReader(body, maxAnswer))
	if err != nil {
		return nil, fmt.Errorf("read the answer to %s %s: %w", method, path, err)
	}
	return answer, nil
}
