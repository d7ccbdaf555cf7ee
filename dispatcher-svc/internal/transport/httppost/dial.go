package httppost

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

const (
	// maxIdleConns is for one host too, which many subscriptions may share.
	maxIdleConns = 4096
	// idleTimeout is under the shortest common keep-alive of servers, 2 s. A receiver that
	// closes a connection just as it is reused makes the outcome unknown.
	idleTimeout = 1500 * time.Millisecond

	maxResponseHeaderBytes = 64 << 10
)

var errHandshake = errors.New("TLS handshake failed")

type dialFunc func(ctx context.Context, hostport string) (net.Conn, error)

// newTransport speaks HTTP/1.1 and uses no proxy, which would dial past the guard. It does not
// cap open connections to a host: one slow customer of a shared host would block the others.
func newTransport(dial dialFunc, config *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext:            forAttempt(dial),
		DialTLSContext:         forAttempt(withTLS(dial, config)),
		MaxIdleConns:           maxIdleConns,
		MaxIdleConnsPerHost:    maxIdleConns,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
		DisableCompression:     true,
	}
}

// forAttempt gives a dial its attempt's deadline, which net/http strips from the context.
func forAttempt(dial dialFunc) func(ctx context.Context, network, hostport string) (net.Conn, error) {
	return func(ctx context.Context, _, hostport string) (net.Conn, error) {
		deadline, _ := ctx.Value(attemptKey{}).(*attempt).Deadline()
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		conn, err := dial(ctx, hostport)
		if err != nil {
			return nil, err
		}
		return &watchedConn{Conn: conn}, nil
	}
}

func withTLS(dial dialFunc, shared *tls.Config) dialFunc {
	return func(ctx context.Context, hostport string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(hostport)
		if err != nil {
			return nil, err
		}
		plain, err := dial(ctx, hostport)
		if err != nil {
			return nil, err
		}
		config := shared.Clone()
		config.ServerName = host
		conn := tls.Client(plain, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			_ = plain.Close()
			return nil, fmt.Errorf("%w: %w", errHandshake, err)
		}
		return conn, nil
	}
}
