package httppost

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/profile"
)

func http2Request(t *testing.T, url string) postRequest {
	req := request(t, url)
	req.Profile = &profile.Profile{HTTP2: true, AllowHTTP: true}
	return req
}

func TestHTTP2IsSpokenOnlyWhereBothSidesAllowIt(t *testing.T) {
	t.Parallel()
	both := startTLS(&tls.Config{NextProtos: []string{"h2", "http/1.1"}}, true)
	for name, c := range map[string]struct {
		start        func(*httptest.Server)
		scheme, want string
		profile      profile.Profile
		reused       bool
	}{
		"both":          {both, "https", "HTTP/2.0", profile.Profile{HTTP2: true}, true},
		"without reuse": {both, "https", "HTTP/2.0", profile.Profile{HTTP2: true, Retry: holding().Retry}, false},
		"by default":    {both, "https", "HTTP/1.1", profile.Profile{}, true},
		"an old server": {(*httptest.Server).StartTLS, "https", "HTTP/1.1", profile.Profile{HTTP2: true}, true},
		"without TLS":   {(*httptest.Server).Start, "http", "HTTP/1.1", profile.Profile{HTTP2: true, AllowHTTP: true}, true},
	} {
		r := newRig(t, c.start, func(_ http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			assert.Equal(t, []string{c.want, "example.com:8443", "/a?b", `{"z":1, "a":1.0}`}, []string{req.Proto, req.Host, req.RequestURI, string(body)}, name)
			assert.Equal(t, []string{"Shop"}, req.Header["User-Agent"], name)
		})
		req := request(t, c.scheme+"://example.com:8443/a?b")
		req.Profile, req.Header = &c.profile, http.Header{"user-agent": {"Shop"}}
		t.Run(name, func(t *testing.T) {
			if c.reused {
				r.requireReuse(t, req, 3)
				return
			}
			for range 3 {
				assert.Equal(t, accepted(200), r.Post(t.Context(), req))
			}
			assert.EqualValues(t, 3, r.dials.Load())
		})
	}
}

func TestAnHTTP2ConnectionServesOnlyItsOwnHostAndPolicy(t *testing.T) {
	t.Parallel()
	r := newRig(t, startTLS(nil, true), ok)
	req := http2Request(t, "https://example.com/")
	require.Equal(t, accepted(200), r.Post(t.Context(), req))
	assert.Equal(t, failed(delivery.FailedForNow, delivery.CodeTLS), r.Post(t.Context(), http2Request(t, "https://wrong-name.example/")))
	req.Profile.Ports = []uint16{8443}
	assert.ErrorIs(t, r.explained(t.Context(), req).Cause, egress.ErrDenied)
}

// frameRig's server calls reply when a request's headers come, and closes the connection if that returns false.
func frameRig(t *testing.T, reply func(f *http2.Framer, stream uint32) bool) *rig {
	r, certificate := new(rig), issue(t, nil)
	return r.connect(t, serveConns(t, func(plain net.Conn) {
		conn := tls.Server(plain, &tls.Config{Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"h2"}})
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		for {
			frame, err := framer.ReadFrame()
			if err != nil {
				return
			}
			if frame.Header().Type == http2.FrameHeaders {
				r.requests.Add(1)
				if !reply(framer, frame.Header().StreamID) {
					return
				}
			}
		}
	}), certificate.Leaf)
}

func TestAnHTTP2AttemptIsOneRequestHoweverItEnds(t *testing.T) {
	t.Parallel()
	resetWith := func(code http2.ErrCode) func(*http2.Framer, uint32) bool {
		return func(f *http2.Framer, stream uint32) bool { return f.WriteRSTStream(stream, code) == nil }
	}
	goAway := func(last uint32, code http2.ErrCode) func(*http2.Framer, uint32) bool {
		return func(f *http2.Framer, _ uint32) bool {
			_ = f.WriteGoAway(last, code, []byte(unsentHTTP2[0]))
			return false
		}
	}
	known, unknown := failed(delivery.FailedForNow, delivery.CodeTransport), failed(delivery.Unknown, delivery.CodeTransport)
	for name, c := range map[string]struct {
		reply func(*http2.Framer, uint32) bool
		want  delivery.Outcome
	}{
		"a refused stream":           {resetWith(http2.ErrCodeRefusedStream), known},
		"a protocol error":           {resetWith(http2.ErrCodeProtocol), unknown},
		"a crash":                    {resetWith(http2.ErrCodeInternal), unknown},
		"GOAWAY before the stream":   {goAway(0, http2.ErrCodeNo), known},
		"the same, with an error":    {goAway(0, http2.ErrCodeEnhanceYourCalm), known},
		"GOAWAY that has the stream": {goAway(1, http2.ErrCodeNo), unknown},
		"closed":                     {func(*http2.Framer, uint32) bool { return false }, unknown},
		"an early status, and closed": {func(f *http2.Framer, stream uint32) bool {
			var block bytes.Buffer
			_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: "413"})
			_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
			return false
		}, refused(413)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, req := frameRig(t, c.reply), http2Request(t, "https://example.com/")
			for i := range 10 {
				req.SubscriptionID += "x" // for a new connection
				req.Body = make([]byte, 1+i%2<<20)
				outcome := r.explained(t.Context(), req)
				require.Equal(t, c.want, bare(outcome), outcome.Cause)
				require.EqualValues(t, i+1, r.requests.Load())
				assertPresentable(t, outcome.Detail)
			}
		})
	}
}

func TestASlowCustomerDoesNotStallAnotherOnTheSameHTTP2Host(t *testing.T) {
	t.Parallel()
	const window = 64 << 10
	stalled := make(chan string, 1)
	r := newRig(t, func(server *httptest.Server) {
		server.Config.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerConnection: window}
		startTLS(nil, true)(server)
	}, func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/slow" {
			stalled <- req.RemoteAddr
			<-req.Context().Done()
			return
		}
		if assert.NotEqual(t, <-stalled, req.RemoteAddr, "the connection is shared") {
			_, _ = io.Copy(io.Discard, req.Body)
		}
	})
	slow, healthy := http2Request(t, "https://example.com/slow"), http2Request(t, "https://example.com/healthy")
	slow.SubscriptionID, slow.Body, healthy.Body = "slow", make([]byte, 4*window), make([]byte, 4*window)
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { r.Post(ctx, slow) })
	stalled <- <-stalled
	assert.Equal(t, accepted(200), r.Post(t.Context(), healthy))
	cancel()
	wg.Wait()
}

func TestParallelHTTP2AttemptsEachArriveOnce(t *testing.T) {
	t.Parallel()
	const senders, each = 16, 5
	for _, retry := range []profile.Retry{{}, holding().Retry} {
		r, req := newRig(t, startTLS(nil, true), ok), http2Request(t, "https://example.com/")
		req.Profile.Retry = retry
		var wg sync.WaitGroup
		for range senders {
			wg.Go(func() {
				for range each {
					assert.Equal(t, accepted(200), r.Post(t.Context(), req))
				}
			})
		}
		wg.Wait()
		assert.EqualValues(t, senders*each, r.requests.Load())
	}
}

func TestHTTP2CarriesAnEmptyBody(t *testing.T) {
	t.Parallel()
	r := newRig(t, startTLS(&tls.Config{NextProtos: []string{"h2"}}, true), func(_ http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		assert.NoError(t, err)
		assert.Equal(t, "HTTP/2.0", req.Proto+string(body))
	})
	req := http2Request(t, "https://example.com/hook")
	req.Body = nil
	assert.Equal(t, accepted(200), r.Post(t.Context(), req))
}
