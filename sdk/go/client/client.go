// Package client calls Postrider's API. It has a method for each route, and no dependencies.
//
//	api, err := client.New("https://hooks.example.com", key)
//	…
//	published, err := api.Publish(ctx, client.PublishRequest{WorkspaceID: "acme", Type: "order.paid", Data: order})
//
// A call is repeated after a 429, a 503 or a lost connection, under one idempotency key. It fails with an [*Error].
//
// A request leaves out the fields that are zero; see [Optional] for the others. A field of type any takes
// what encoding/json does, or a []byte or json.RawMessage, which must be one JSON value and is sent byte for byte.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// longestPoll is the most that the server holds a pull back.
const longestPoll = 30 * time.Second

// pooled keeps enough connections for concurrent publishers. http.DefaultClient keeps two.
var pooled = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 100, IdleConnTimeout: time.Minute}}

// Client calls one Postrider with one key. It is safe for concurrent use.
type Client struct {
	url, key       string
	workspace      string
	idempotencyKey string
	timeout        time.Duration
	retries        int
	backoff        time.Duration
	http           *http.Client
}

// Option is a setting for [New], for [Client.With], or for one call.
type Option func(*Client)

// WithWorkspace has an operator's key act in a workspace. It does not give an event its audience.
func WithWorkspace(id string) Option { return func(c *Client) { c.workspace = id } }

// WithIdempotencyKey replaces the random key of a POST, so that it can also be repeated after a crash. Give it to one call.
func WithIdempotencyKey(key string) Option { return func(c *Client) { c.idempotencyKey = key } }

// WithTimeout limits each attempt: 30 seconds by default, and 30 more for a pull. Zero is no limit. The context limits the whole call.
func WithTimeout(timeout time.Duration) Option { return func(c *Client) { c.timeout = timeout } }

// WithRetries sets how often a call is repeated: 8 times by default.
func WithRetries(retries int) Option { return func(c *Client) { c.retries = retries } }

// WithBackoff sets the first wait: 250 milliseconds by default. It doubles five times, and jitter takes off up to half.
func WithBackoff(first time.Duration) Option { return func(c *Client) { c.backoff = first } }

// WithHTTPClient sends through a copy of client that follows no redirect, since that could give the key away.
func WithHTTPClient(client *http.Client) Option {
	copied := *client
	copied.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return func(c *Client) { c.http = &copied }
}

// New returns a client for the gateway at baseURL.
func New(baseURL, key string, options ...Option) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(baseURL, "?#") {
		return nil, errors.New("postrider: the URL must be like https://hooks.example.com, with no user or query")
	}
	c := &Client{url: strings.TrimRight(baseURL, "/"), key: strings.TrimSpace(key), timeout: 30 * time.Second, retries: 8, backoff: 250 * time.Millisecond}
	return c.With(WithHTTPClient(pooled)).With(options...), nil
}

// With returns a client that has other settings, and shares this one's connections.
func (c *Client) With(options ...Option) *Client {
	copied := *c
	for _, option := range options {
		option(&copied)
	}
	return &copied
}

// call is what a generated method asks for.
type call struct {
	// path has a {name} for each of params.
	method, path string
	params       []string
	query, body  any
	longPoll     bool
}

// request is a call as every attempt sends it.
type request struct {
	method, url string
	header      http.Header
	body        []byte
	timeout     time.Duration
}

func do[Answer any](ctx context.Context, c *Client, call call) (*Answer, error) {
	req, err := c.prepare(call)
	if err != nil {
		return nil, fmt.Errorf("postrider: %s %s: %w", call.method, call.path, err)
	}
	for retry := 0; ; retry++ {
		answer := new(Answer)
		failure := c.attempt(ctx, req, answer)
		if failure == nil {
			return answer, nil
		}
		if retry < c.retries && failure.retryable() {
			err := sleep(ctx, failure.RetryAfter+jitter(c.backoff<<min(retry, 5)))
			if err == nil {
				continue
			}
			failure = unanswered(fmt.Errorf("%w, while waiting to retry after: %w", err, failure))
		}
		failure.IdempotencyKey = req.header.Get("Idempotency-Key")
		return nil, failure
	}
}

func (c *Client) prepare(call call) (req request, err error) {
	req = request{method: call.method, header: http.Header{}, timeout: c.timeout}
	if call.longPoll && req.timeout > 0 {
		req.timeout += longestPoll
	}
	path, err := expandPath(call.path, call.params)
	if err != nil {
		return req, err
	}
	req.url = c.url + path + encodeQuery(call.query)

	headers := map[string]string{"Accept": "application/json", "User-Agent": "postrider-go", "Postrider-Workspace": c.workspace}
	if c.key != "" {
		headers["Authorization"] = "Bearer " + c.key
	}
	if call.method == http.MethodPost {
		if headers["Idempotency-Key"] = c.idempotencyKey; c.idempotencyKey == "" {
			random := make([]byte, 16)
			if _, err := rand.Read(random); err != nil {
				return req, err
			}
			headers["Idempotency-Key"] = hex.EncodeToString(random)
		}
	}
	if call.body != nil {
		headers["Content-Type"] = "application/json"
		if req.body, err = encodeBody(call.body); err != nil {
			return req, err
		}
	}
	for name, value := range headers {
		if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			return req, fmt.Errorf("the header %s must be printable ASCII", name)
		}
		if value != "" {
			req.header.Set(name, value)
		}
	}
	return req, nil
}

func (c *Client) attempt(ctx context.Context, req request, answer any) *Error {
	if req.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, req.timeout)
		defer cancel()
	}
	sent, err := http.NewRequestWithContext(ctx, req.method, req.url, bytes.NewReader(req.body))
	if err != nil {
		return unanswered(err)
	}
	sent.Header = req.header.Clone()
	resp, err := c.http.Do(sent)
	if err != nil {
		return unanswered(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return unanswered(err)
	}
	if resp.StatusCode/100 != 2 || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) || json.Unmarshal(body, answer) != nil {
		return refused(resp, body)
	}
	return nil
}

// paginate returns an iter.Seq2, spelled out because the module also builds with Go 1.22.
func paginate[Item any](first string, fetch func(offset string) ([]Item, *string, error)) func(func(Item, error) bool) {
	return func(yield func(Item, error) bool) {
		// A page of a search may be empty and still have a next one.
		for offset := first; ; {
			items, next, err := fetch(offset)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if next == nil || *next == "" {
				return
			}
			offset = *next
		}
	}
}
