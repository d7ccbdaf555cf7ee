// Package client calls Postrider's JSON routes with the messages of the gRPC contract.
package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/apijson"
	"github.com/postrider-dev/postrider/internal/auth"
)

const (
	requestTimeout = time.Minute
	// idleConnections lets each of many concurrent callers keep its connection.
	idleConnections = 256
	maxAnswer       = 64 << 20
)

// Client calls one server with one key. It is safe for concurrent use.
type Client struct {
	url  string
	key  string
	http *http.Client
}

// New returns a client for the gateway at url.
func New(url, key string) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = idleConnections, idleConnections
	return &Client{
		url:  strings.TrimSuffix(url, "/"),
		key:  key,
		http: &http.Client{Transport: transport, Timeout: requestTimeout},
	}
}

// WithKey returns a client that shares c's connections and calls with another key.
func (c *Client) WithKey(key string) *Client {
	return &Client{url: c.url, key: key, http: c.http}
}

// Close drops the connections that are not in use.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Do sends a body that is JSON already, and returns the answer's. A status
// outside 2xx is a *Problem.
func (c *Client) Do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set(auth.AuthorizationHeader, "Bearer "+c.key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return nil, fmt.Errorf("read the answer to %s %s: %w", method, path, err)
	}
	if resp.StatusCode/100 != 2 {
		return nil, newProblem(resp.StatusCode, answer)
	}
	return answer, nil
}

// call sends request, which is nil for a route without a body, and fills reply.
func call[Reply proto.Message](ctx context.Context, c *Client, method, path string, request proto.Message, reply Reply) (Reply, error) {
	var (
		none Reply
		body []byte
		err  error
	)
	if request != nil {
		if body, err = apijson.Marshal(request); err != nil {
			return none, err
		}
	}
	answer, err := c.Do(ctx, method, path, body)
	if err != nil {
		return none, err
	}
	if err := apijson.UnmarshalReply(answer, reply); err != nil {
		return none, fmt.Errorf("read the answer to %s %s: %w", method, path, err)
	}
	return reply, nil
}
