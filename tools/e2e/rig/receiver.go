package rig

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"
)

// Request is what a receiver was sent.
type Request struct {
	Method, Host string
	// URI is the path and the query.
	URI    string
	Header http.Header
	Body   string
}

// EventID is the event's id under the standard profile.
func (r Request) EventID() string { return r.Header.Get("webhook-id") }

// Get reads a member of the body. Its Raw field has the bytes as they came.
func (r Request) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Verify checks the signature and its age with the official Standard Webhooks library.
func (r Request) Verify(secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify([]byte(r.Body), r.Header)
}

// EventIDs returns the EventID of each request.
func EventIDs(requests []Request) []string {
	ids := make([]string, len(requests))
	for i, request := range requests {
		ids[i] = request.EventID()
	}
	return ids
}

// Receiver is a customer's server on loopback. It records each request before answering it.
type Receiver struct {
	URL string

	t *testing.T
	// path tells this receiver's requests from late retries meant for an earlier owner of its port.
	path string

	mu          sync.Mutex
	script      []Reply
	requests    []Request
	connections int
}

// Receiver starts a receiver that gives the replies in turn and repeats the last. Without any it answers 200.
func (r *Rig) Receiver(script ...Reply) *Receiver {
	return r.startReceiver((*httptest.Server).Start, script)
}

// TLSReceiver is Receiver over HTTPS, with a certificate that Postrider trusts for example.com
// and its subdomains. Network.Host gives it such a name.
func (r *Rig) TLSReceiver(script ...Reply) *Receiver {
	return r.startReceiver((*httptest.Server).StartTLS, script)
}

func (r *Rig) startReceiver(start func(*httptest.Server), script []Reply) *Receiver {
	rx := &Receiver{t: r.t, path: "/" + Unique("hook"), script: script}
	server := httptest.NewUnstartedServer(http.HandlerFunc(rx.serve))
	server.Config.ConnState = rx.countConnection
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Some tests fail a handshake on purpose.
	// Replies that wait on their request's context end with the test.
	server.Config.BaseContext = func(net.Listener) context.Context { return r.t.Context() }
	start(server)
	rx.URL = server.URL + rx.path

	r.t.Cleanup(server.Close)
	r.Admit(server.Listener.Addr().String())
	return rx
}

// Admit lets Postrider dial a server that the test has started, until the test ends.
func (r *Rig) Admit(address string) {
	r.Network.route(address, address)
	r.t.Cleanup(func() { r.Network.close(address) })
}

func (rx *Receiver) countConnection(_ net.Conn, state http.ConnState) {
	rx.mu.Lock()
	defer rx.mu.Unlock()
	if state == http.StateNew {
		rx.connections++
	}
}

func (rx *Receiver) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil || !strings.HasPrefix(req.URL.Path, rx.path) {
		panic(http.ErrAbortHandler)
	}
	rx.record(Request{Method: req.Method, Host: req.Host, URI: req.RequestURI, Header: req.Header.Clone(), Body: string(body)})(w, req)
}

func (rx *Receiver) record(request Request) Reply {
	rx.mu.Lock()
	defer rx.mu.Unlock()
	rx.requests = append(rx.requests, request)
	if len(rx.script) == 0 {
		return Status(http.StatusOK)
	}
	reply := rx.script[0]
	if len(rx.script) > 1 {
		rx.script = rx.script[1:]
	}
	return reply
}

// Script replaces the replies from the next request on.
func (rx *Receiver) Script(script ...Reply) {
	rx.mu.Lock()
	defer rx.mu.Unlock()
	rx.script = script
}

// Requests returns the requests so far, in order of arrival.
func (rx *Receiver) Requests() []Request {
	rx.mu.Lock()
	defer rx.mu.Unlock()
	return slices.Clone(rx.requests)
}

// Connections counts the connections that were ever opened to the receiver.
func (rx *Receiver) Connections() int {
	rx.mu.Lock()
	defer rx.mu.Unlock()
	return rx.connections
}

// Await waits for at least n requests, and returns all so far.
func (rx *Receiver) Await(n int) (requests []Request) {
	rx.t.Helper()
	Await(rx.t, func() error {
		if requests = rx.Requests(); len(requests) < n {
			return fmt.Errorf("the receiver has %d of %d requests", len(requests), n)
		}
		return nil
	})
	return requests
}
