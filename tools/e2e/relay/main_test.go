// Package relay_test runs postrider relay as a process, between a company's database and a real Postrider.
package relay_test

import (
	"bytes"
	"database/sql"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	insertOne = `INSERT INTO postrider_outbox (workspace_id, type, data) VALUES ($1, 'order.paid', $2)`
	// insertMany numbers its rows from $2 to $3, and gives them seven subjects in turn.
	insertMany = `INSERT INTO postrider_outbox (workspace_id, type, subject, data)
		SELECT $1, 'order.paid', 's' || n % 7, json_build_object('n', n) FROM generate_series($2::int, $3::int) AS n`
)

// company has a table, and one customer. Its relays publish through a proxy, which notes what Postrider accepts.
type company struct {
	*rig.Outbox
	t  *testing.T
	pr *rig.Rig
	ws *rig.Workspace

	mu        sync.Mutex
	intercept interceptor
	requests  int
	// accepted has the events that were no duplicates, in the order of their answers.
	accepted   []gjson.Result
	duplicates int
}

// interceptor handles a request in the proxy's place. pass sends it to Postrider, and the answer to a writer.
type interceptor func(w http.ResponseWriter, body []byte, pass func(http.ResponseWriter))

func newCompany(t *testing.T) *company { return newCompanyOn(t, rig.Shared(t), rig.PostgresURL(t)) }

func newCompanyOn(t *testing.T, pr *rig.Rig, databaseURL string) *company {
	c := &company{Outbox: pr.Outbox(databaseURL), t: t, pr: pr, ws: pr.Workspace()}
	gateway, err := url.Parse(c.Gateway)
	require.NoError(t, err)
	transport := &http.Transport{}
	proxy := &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(gateway) }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, proxy) }))
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(server.Close)
	c.Gateway = server.URL
	return c
}

func (c *company) serve(w http.ResponseWriter, r *http.Request, postrider http.Handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	pass := func(w http.ResponseWriter) {
		answer := httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(body))
		postrider.ServeHTTP(answer, r)
		c.note(body, answer.Body.Bytes())
		w.Header().Set("Retry-After", answer.Header().Get("Retry-After"))
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
	c.mu.Lock()
	intercept := c.intercept
	c.requests++
	c.mu.Unlock()
	if intercept == nil {
		pass(w)
	} else {
		intercept(w, body, pass)
	}
}

func (c *company) note(request, answer []byte) {
	results := gjson.GetBytes(answer, "results").Array()
	if len(results) == 0 {
		return
	}
	events := gjson.GetBytes(request, "events").Array()
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, result := range results {
		if result.Get("duplicate").Bool() {
			c.duplicates++
		} else {
			c.accepted = append(c.accepted, events[i])
		}
	}
}

func (c *company) interceptWith(intercept interceptor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = intercept
}

func (c *company) seen() (accepted []gjson.Result, duplicates, requests int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.accepted), c.duplicates, c.requests
}

// published returns the data of the accepted events.
func (c *company) published() []string {
	accepted, _, _ := c.seen()
	return rig.Column(accepted, "data")
}

// checkEachOnceAndInOrder is for the rows of insertMany, from 1 to count.
func (c *company) checkEachOnceAndInOrder(count int) {
	c.t.Helper()
	accepted, _, _ := c.seen()
	numbered := slices.DeleteFunc(accepted, func(event gjson.Result) bool { return !event.Get("data.n").Exists() })
	require.Equal(c.t, count, len(numbered))
	last := map[string]int64{}
	for _, event := range numbered {
		subject, n := event.Get("subject").Str, event.Get("data.n").Int()
		require.Greater(c.t, n, last[subject], "in %s", subject)
		last[subject] = n
	}
}

// begin opens a transaction, and runs a statement in it.
func (c *company) begin(statement string, args ...any) *sql.Tx {
	c.t.Helper()
	tx, err := c.DB.BeginTx(c.t.Context(), nil)
	require.NoError(c.t, err)
	_, err = tx.ExecContext(c.t.Context(), statement, args...)
	require.NoError(c.t, err)
	return tx
}

func (c *company) text(query string, args ...any) (text string) {
	c.t.Helper()
	require.NoError(c.t, c.DB.QueryRowContext(c.t.Context(), query, args...).Scan(&text))
	return text
}
