package httppost

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/profile"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// publicAddress is only ever judged: the rig's dialer leads every address to the test's server.
const publicAddress = "8.8.8.8"

// rig is a client whose every connection ends at one loopback server.
type rig struct {
	*Client
	guard           *egress.Guard
	server          *httptest.Server
	dials, requests atomic.Int64
	// answer is what every name resolves to; lookups fail while it is empty.
	answer atomic.Value
}

func (r *rig) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(r.answer.Load().(string))
	return []netip.Addr{addr}, err
}

func newRig(t testing.TB, start func(*httptest.Server), handler http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		handler(w, req)
	}))
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(r.server)
	t.Cleanup(r.server.Close)

	r.connect(t, r.server.Listener.Addr().String(), r.server.Certificate())
	return r
}

// connect leads every dial to address, where the test has started a server.
func (r *rig) connect(t testing.TB, address string, trusted *x509.Certificate) *rig {
	r.answer.Store(publicAddress)
	r.guard = &egress.Guard{Resolver: r, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		r.dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	roots := x509.NewCertPool()
	if trusted != nil {
		roots.AddCert(trusted)
	}
	r.Client = NewClient(r.guard, roots, time.Now)
	t.Cleanup(r.Close)
	return r
}

func plainRig(t testing.TB, handler http.HandlerFunc) *rig {
	return newRig(t, (*httptest.Server).Start, handler)
}

type postRequest struct {
	URL      *url.URL
	Header   http.Header
	Body     []byte
	Policy   egress.Policy
	Deadline time.Time
	// Profile replaces the Policy if it is set.
	Profile        *profile.Profile
	SubscriptionID string
	TLS            *delivery.TLS
}

// Post returns the outcome without its cause, which is the platform's to word, and its detail.
func (r *rig) Post(ctx context.Context, req postRequest) delivery.Outcome {
	return bare(r.explained(ctx, req))
}

func bare(outcome delivery.Outcome) delivery.Outcome {
	outcome.Cause, outcome.Detail = nil, ""
	return outcome
}

func (r *rig) explained(ctx context.Context, req postRequest) delivery.Outcome {
	ctx, cancel := context.WithDeadline(ctx, req.Deadline)
	defer cancel()
	contract := cmp.Or(req.Profile, &profile.Profile{AllowHTTP: req.Policy.AllowHTTP, Ports: req.Policy.Ports})
	to := &delivery.Destination{SubscriptionID: req.SubscriptionID, URL: req.URL, Profile: contract, TLS: req.TLS}
	return r.Send(ctx, to, delivery.Message{Header: req.Header.Clone(), Body: req.Body})
}

func accepted(status int) delivery.Outcome {
	return delivery.Outcome{Kind: delivery.Succeeded, Status: status}
}

func refused(status int) delivery.Outcome {
	return delivery.Outcome{Kind: delivery.FailedForNow, Code: delivery.CodeHTTP, Status: status}
}

func failed(kind delivery.Kind, code string) delivery.Outcome {
	return delivery.Outcome{Kind: kind, Code: code}
}

// request has a deadline longer than the test may run, so a test that waits for it fails.
func request(t testing.TB, url string) postRequest {
	u, err := egress.ParseURL(url)
	require.NoError(t, err)
	return postRequest{
		URL: u, Header: http.Header{"Idempotency-Key": {"evt_1"}}, Body: []byte(`{"z":1, "a":1.0}`),
		Policy: egress.Policy{AllowHTTP: true}, Deadline: time.Now().Add(time.Hour),
	}
}

func (r *rig) post(t testing.TB) delivery.Outcome {
	return r.Post(t.Context(), request(t, "http://example.com/hook"))
}

// maxReusePosts bounds the requests of requireReuse.
const maxReusePosts = 20

// requireReuse posts until n requests in a row have shared a connection.
// net/http gives a connection up if its writer is 50 ms late, so the first n may not.
func (r *rig) requireReuse(t *testing.T, req postRequest, n int) {
	t.Helper()
	for posts, shared := 0, 0; shared < n; posts++ {
		require.Less(t, posts, maxReusePosts, "no connection served %d requests", n)
		dials := r.dials.Load()
		require.Equal(t, accepted(200), r.Post(t.Context(), req))
		if shared++; r.dials.Load() != dials {
			shared = 1
		}
	}
}

func ok(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "thanks") }

// raw reads the request, writes answer as it is, and passes the connection to then before closing it.
func raw(answer string, then func(net.Conn)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, answer)
		then(conn)
	}
}

func hangUp(net.Conn)     {}
func stall(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
func reset(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0) }

func TestPostSendsTheBytesOverTLS(t *testing.T) {
	t.Parallel()
	headers := make(chan http.Header, 1+maxReusePosts)
	r := newRig(t, (*httptest.Server).StartTLS, func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		assert.Equal(t, `POST example.com /a?b=c {"z":1, "a":1.0}`, strings.Join([]string{req.Method, req.Host, req.RequestURI, string(body)}, " "))
		headers <- req.Header
	})
	req := request(t, "https://example.com/a?b=c#d")
	require.Equal(t, accepted(200), r.Post(t.Context(), req))
	assert.Equal(t, http.Header{
		"Content-Type": {"application/json"}, "Content-Length": {"16"}, "User-Agent": {profile.UserAgent}, "Idempotency-Key": {"evt_1"},
		"Accept": {"*/*"},
	}, <-headers)

	req.Header = http.Header{"User-Agent": {"Shop"}}
	r.requireReuse(t, req, 2)
	assert.Equal(t, "Shop", (<-headers).Get("User-Agent"))
}

func TestRedirectsAreFailuresAndAreNotFollowed(t *testing.T) {
	t.Parallel()
	for _, status := range []int{301, 302, 307, 308} {
		r := plainRig(t, func(w http.ResponseWriter, req *http.Request) { http.Redirect(w, req, "/target", status) })
		assert.Equal(t, refused(status), r.post(t))
		assert.EqualValues(t, 1, r.requests.Load())
	}
}

func TestTheStatusLineSettlesAnAttempt(t *testing.T) {
	t.Parallel()
	unknown := failed(delivery.Unknown, delivery.CodeTransport)
	for name, c := range map[string]struct {
		answer string
		then   func(net.Conn)
		want   delivery.Outcome
	}{
		"Retry-After":       {"HTTP/1.1 429 No\r\nRetry-After: 120\r\n\r\n", stall, delivery.Outcome{Kind: delivery.FailedForNow, Code: delivery.CodeHTTP, Status: 429, RetryAfter: 2 * time.Minute}},
		"slow body":         {"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nx", stall, accepted(200)},
		"slow chunks":       {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n", stall, accepted(200)},
		"cut body":          {"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nx", hangUp, accepted(200)},
		"cut headers":       {"HTTP/1.1 202\r\nA: b", hangUp, accepted(202)},
		"malformed headers": {"HTTP/1.1 200 OK\r\nnonsense\r\n\r\n", stall, accepted(200)},
		"endless headers":   {"HTTP/1.1 500 No\r\nA: " + strings.Repeat("a", 2*maxResponseHeaderBytes), stall, refused(500)},
		"upgrade":           {"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", stall, refused(101)},
		"hints first":       {"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 OK\r\n\r\n", stall, accepted(204)},
		"hints alone":       {"HTTP/1.1 103 Hints\r\n\r\n", hangUp, unknown},
		"not a status":      {"HTTP/1.1 2000 OK\r\n\r\n", hangUp, unknown},
		"not HTTP":          {"SSH-2.0- 200 server\r\n", hangUp, unknown},
		"reset":             {"", reset, unknown},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, c.want, plainRig(t, raw(c.answer, c.then)).post(t))
		})
	}
}

func TestAHugeAnswerIsNotRead(t *testing.T) {
	t.Parallel()
	const size = 100 << 20
	for _, declared := range []bool{true, false} {
		written := make(chan error, 1)
		r := plainRig(t, func(w http.ResponseWriter, _ *http.Request) {
			if declared {
				w.Header().Set("Content-Length", strconv.Itoa(size))
			}
			w.WriteHeader(http.StatusInternalServerError)
			var err error
			chunk := make([]byte, 1<<16)
			for sent := 0; sent < size && err == nil; sent += len(chunk) {
				_, err = w.Write(chunk)
			}
			written <- err
		})
		assert.Equal(t, refused(500), r.post(t))
		assert.Error(t, <-written, "the whole body was taken")
	}
}

func TestARequestIsNotResentWhenAReusedConnectionBreaks(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	r := plainRig(t, func(w http.ResponseWriter, req *http.Request) {
		if calls.Add(1) == 2 {
			raw("", reset)(w, req)
		}
	})
	require.Equal(t, accepted(200), r.post(t))
	assert.Equal(t, failed(delivery.Unknown, delivery.CodeTransport), r.post(t))
	assert.EqualValues(t, 2, r.requests.Load())
}

func TestATimeoutIsUnknownOnlyOnceConnected(t *testing.T) {
	t.Parallel()
	post := func(r *rig, url string, timeout time.Duration) delivery.Outcome {
		req := request(t, url)
		req.Deadline = time.Now().Add(timeout)
		return r.Post(t.Context(), req)
	}
	r := plainRig(t, raw("", stall))
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeTimeout), post(r, "http://example.com/", -time.Second))
	assert.Zero(t, r.dials.Load())
	assert.Equal(t, failed(delivery.Unknown, delivery.CodeTimeout), post(r, "http://example.com/", 2*time.Second))

	// The leak check in TestMain shows that the dial and the handshake end with their attempt.
	r = plainRig(t, ok)
	r.guard.Dial = func(ctx context.Context, _, addr string) (net.Conn, error) {
		if strings.HasSuffix(addr, ":443") {
			silent, _ := net.Pipe()
			return silent, nil
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeTimeout), post(r, "http://example.com/", 20*time.Millisecond))
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeTimeout), post(r, "https://example.com/", 20*time.Millisecond))
}

func TestFailuresBeforeTheRequestAreKnown(t *testing.T) {
	t.Parallel()
	secure, plain := newRig(t, (*httptest.Server).StartTLS, ok), plainRig(t, ok)
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeTLS), secure.Post(t.Context(), request(t, "https://wrong-name.example/")))
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeTLS), (&rig{Client: NewClient(secure.guard, x509.NewCertPool(), time.Now)}).Post(t.Context(), request(t, "https://example.com/")))
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeTLS), plain.Post(t.Context(), request(t, "https://example.com/")))
	assert.Zero(t, secure.requests.Load())

	plain.guard.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("refused") }
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeTransport), plain.post(t))
}

func TestAResolverFailureIsNotRemembered(t *testing.T) {
	t.Parallel()
	r := plainRig(t, ok)
	r.answer.Store("")
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeDNS), r.post(t))
	r.answer.Store(publicAddress)
	assert.Equal(t, accepted(200), r.post(t))
}

func TestANameThatTurnsPrivateAfterRegistrationIsNotDialled(t *testing.T) {
	t.Parallel()
	r := plainRig(t, ok)
	req := request(t, "https://example.com/")
	require.NoError(t, r.guard.Check(t.Context(), req.URL, req.Policy))
	r.answer.Store("127.0.0.1")
	assert.Equal(t, failed(delivery.FailedForGood, delivery.CodeDestinationDenied), r.Post(t.Context(), req))
	assert.Zero(t, r.dials.Load())
}

func TestAPooledConnectionDoesNotServeAStricterPolicy(t *testing.T) {
	t.Parallel()
	for _, strict := range []egress.Policy{{}, {AllowHTTP: true, Ports: []uint16{443}}} {
		r := plainRig(t, ok)
		r.guard.Allow = egress.Ranges{netip.MustParsePrefix("127.0.0.0/8")}
		require.Equal(t, accepted(200), r.post(t))

		req := request(t, "http://example.com/hook")
		req.Policy = strict
		assert.Equal(t, failed(delivery.FailedForGood, delivery.CodeDestinationDenied), r.Post(t.Context(), req))
		assert.EqualValues(t, 1, r.requests.Load())

		r.answer.Store("127.0.0.1")
		assert.Equal(t, accepted(200), r.Post(t.Context(), req), "an allowed range is exempt")
	}
}

func TestConnectionsAreReused(t *testing.T) {
	t.Parallel()
	const senders, each = 32, 313
	// No answer comes until each sender has a connection. Otherwise every request would dial while dials are slow.
	var arrived atomic.Int64
	connected := make(chan struct{})
	r := plainRig(t, func(w http.ResponseWriter, req *http.Request) {
		if arrived.Add(1) == senders {
			close(connected)
		}
		<-connected
		ok(w, req)
	})
	var wg sync.WaitGroup
	for range senders {
		wg.Go(func() {
			for range each {
				assert.Equal(t, accepted(200), r.post(t))
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, senders*each, r.requests.Load())
	// A sender that dials may be served by a freed connection first, which leaves spares.
	assert.LessOrEqual(t, r.dials.Load(), int64(4*senders))
}

func BenchmarkPost(b *testing.B) {
	r := plainRig(b, func(http.ResponseWriter, *http.Request) {})
	req := request(b, "http://example.com/hook")
	req.Body = make([]byte, 1024)
	b.ReportAllocs()
	for b.Loop() {
		if result := r.Post(b.Context(), req); result.Code != "" {
			b.Fatal(result)
		}
	}
}

func TestAnEmptyBodyHasALengthAndIsNotChunked(t *testing.T) {
	t.Parallel()
	r := plainRig(t, func(_ http.ResponseWriter, req *http.Request) {
		assert.Empty(t, req.TransferEncoding)
		assert.Equal(t, []string{"0"}, req.Header["Content-Length"])
	})
	req := request(t, "http://example.com/hook")
	req.Body = nil
	r.requireReuse(t, req, 2)
}
