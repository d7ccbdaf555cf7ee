package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// JSON is a request body. Use a string where its exact bytes matter.
type JSON map[string]any

// with returns a copy of j in which the overrides replace its members.
func (j JSON) with(overrides []JSON) JSON {
	merged := JSON{}
	for _, members := range append([]JSON{j}, overrides...) {
		maps.Copy(merged, members)
	}
	return merged
}

// Client calls the HTTP API with one key. Its calls may be made from any goroutine.
type Client struct {
	t      *testing.T
	url    string
	header http.Header
}

// With returns a client that also sends a header.
func (c Client) With(name, value string) Client {
	header := http.Header{}
	maps.Copy(header, c.header)
	header.Set(name, value)
	c.header = header
	return c
}

// WithKey returns a client that calls with another key.
func (c Client) WithKey(key string) Client { return c.With("Authorization", "Bearer "+key) }

// Key returns the key that the client calls with.
func (c Client) Key() string { return strings.TrimPrefix(c.header.Get("Authorization"), "Bearer ") }

// Get sends a GET.
func (c Client) Get(path string) Answer { return c.Do(http.MethodGet, path, "") }

// Post sends a POST.
func (c Client) Post(path string, body any) Answer { return c.Do(http.MethodPost, path, body) }

// Patch sends a PATCH.
func (c Client) Patch(path string, body any) Answer { return c.Do(http.MethodPatch, path, body) }

// Delete sends a DELETE.
func (c Client) Delete(path string) Answer { return c.Do(http.MethodDelete, path, "") }

// Do sends a request. A string body goes as it is, and anything else as JSON.
func (c Client) Do(method, path string, body any) Answer {
	answer := Answer{t: c.t, request: method + " " + path}
	answer.err = c.exchange(method, path, body, &answer)
	return answer
}

func (c Client) exchange(method, path string, body any, answer *Answer) (err error) {
	text, verbatim := body.(string)
	encoded := []byte(text)
	if !verbatim {
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	answer.request += fmt.Sprintf(" %.200s", encoded)

	req, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	maps.Copy(req.Header, c.header)
	resp, err := run.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	received, err := io.ReadAll(resp.Body)
	answer.Status, answer.Header, answer.Body = resp.StatusCode, resp.Header, string(received)
	return err
}

// List follows next_offset to the end of a list, and returns the records under member.
func (c Client) List(path, member string) []gjson.Result {
	c.t.Helper()
	u, err := url.Parse(path)
	require.NoError(c.t, err)
	query := u.Query()
	query.Set("limit", "100")

	var records []gjson.Result
	for {
		page := c.Get(u.Path + "?" + query.Encode()).Expect(http.StatusOK)
		records = append(records, page.Get(member).Array()...)
		next := page.Get("next_offset").String()
		if next == "" {
			return records
		}
		query.Set("offset", next)
	}
}

// Together makes n calls at the same moment, and returns their answers in order.
func Together(n int, call func(i int) Answer) []Answer {
	answers := make([]Answer, n)
	start := make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-start
			answers[i] = call(i)
		})
	}
	close(start)
	calls.Wait()
	return answers
}
