package gateway_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/gateway"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/service"
)

func TestAServiceThatIsDownFailsOnlyItsOwnRoutes(t *testing.T) {
	t.Parallel()
	r := start(t, blank)
	require.Equal(t, http.StatusAccepted, r.send(t, "POST /v1/events", "{}").status)
	r.fakes["matcher"].Stop()
	r.send(t, "POST /v1/events", "{}").assertProblem(t, 503, fault.Unavailable, "try again")
	assert.Equal(t, http.StatusOK, r.send(t, "GET /v1/webhooks", "").status)
}

func TestASilentServiceIsUnavailable(t *testing.T) {
	t.Parallel()
	hang := func(ctx context.Context) (proto.Message, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	neverAccepts := listen(t)
	r := start(t, hang, func(cfg *gateway.Config) {
		cfg.CallTimeout = 50 * time.Millisecond
		cfg.AuditAddr = neverAccepts.Addr().String()
	})
	r.send(t, "POST /v1/events", "{}").assertProblem(t, 503, fault.Unavailable, "try again")
	r.send(t, "GET /v1/webhook-audit", "").assertProblem(t, 503, fault.Unavailable, "try again")
}

func TestASlowRequestIsCutOff(t *testing.T) {
	t.Parallel()
	r := start(t, blank, func(cfg *gateway.Config) { cfg.TransferTimeout = 100 * time.Millisecond })
	const head = "POST /v1/events HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer publisher\r\nContent-Length: 10\r\n"
	for _, sent := range []string{"", head, head + "\r\n{"} {
		conn, err := net.Dial("tcp", r.address)
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		_, err = io.WriteString(conn, sent)
		require.NoError(t, err)
		// Hanging up with bytes still unread is a reset.
		if _, err = io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
			require.NoError(t, err, "the gateway hangs up after %q", sent)
		}
		require.NoError(t, conn.Close())
	}
	assert.Empty(t, r.calls)
}

func TestReadinessNamesTheServicesThatAreNotServing(t *testing.T) {
	t.Parallel()
	r := start(t, blank)
	require.Eventually(t, func() bool { return gateway.Probe(t.Context(), r.address, service.TLS{}) == nil }, time.Minute, 10*time.Millisecond)

	r.fakes["audit"].health.Shutdown()
	r.fakes["matcher"].Stop()
	r.send(t, "GET /readyz", "").assertProblem(t, 503, fault.Unavailable, "not ready: audit, matcher")
	require.ErrorContains(t, gateway.Probe(t.Context(), r.address, service.TLS{}), "not ready: audit, matcher")
	assert.Equal(t, http.StatusOK, r.send(t, "GET /healthz", "").status)
	each := r.send(t, "GET /statusz", "")
	assert.Equal(t, http.StatusOK, each.status)
	assert.Contains(t, each.body, `{"name":"subscriptions","ready":true},{"name":"matcher","ready":false},{"name":"dispatcher","ready":true},{"name":"audit","ready":false}`)
}

func TestAFloodOfReadinessRequestsSharesAFewChecks(t *testing.T) {
	t.Parallel()
	r := start(t, blank)
	const callers, each = 50, 4
	var flood sync.WaitGroup
	for range callers {
		flood.Go(func() {
			for range each {
				r.send(t, "GET /readyz", "")
			}
		})
	}
	flood.Wait()
	assert.Less(t, r.healthChecks.Load(), int64(callers*each), "unshared, each request would make five")

	r.fakes["audit"].health.Shutdown()
	r.send(t, "GET /readyz", "").assertProblem(t, 503, fault.Unavailable, "audit")
}

func TestStoppingLetsARequestInProgressFinish(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r := start(t, func(ctx context.Context) (proto.Message, error) {
		<-release
		return blank(ctx)
	})
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() {
		defer close(release)
		<-r.calls
		stopping.Go(func() { assert.NoError(t, r.stop()) })
		assert.Eventually(t, func() bool {
			conn, err := net.Dial("tcp", r.address)
			if err == nil {
				_ = conn.Close()
			}
			return err != nil
		}, time.Minute, time.Millisecond, "the listener closes")
	})
	assert.Equal(t, http.StatusAccepted, r.send(t, "POST /v1/events", "{}").status)
}
