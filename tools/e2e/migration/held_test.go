package migration_test

import (
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

// reset aborts the connection with a TCP RST.
func reset(w http.ResponseWriter, _ *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// requireHeld checks that the event's delivery is held, and stays so past the whole retry schedule.
func requireHeld(t *testing.T, pr *rig.PrivateRig, c customer, hook rig.Webhook, rx *rig.Receiver, event, code string) {
	t.Helper()
	c.AwaitDelivery(event, "held", rig.JSON{"last_error_code": code})
	pr.Clock.Advance(11 * time.Hour)
	// A later event that gets through shows that the dispatcher has passed the held one over.
	rx.Script()
	c.AwaitDelivery(c.Publish(sale), "delivered")
	assert.Len(t, rx.Requests(), 2)

	held := c.Get(hook.Path + "/deliveries").Expect(http.StatusOK).Get("deliveries.1")
	rig.Has(t, held, rig.JSON{"event_id": event, "status": "in_flight", "attempts": 1, "next_attempt_at": nil, "last_response_status": nil})
	assert.Contains(t, held.Get("last_error").String(), code)
	c.retry(hook, held).Problem(http.StatusConflict, "not_retryable")
}

func TestATimeoutOrAResetLeavesOneRequestAndAHeldDelivery(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	for code, reply := range map[string]rig.Reply{"timeout": rig.Hang, "transport": reset} {
		pr.Run(code, func(t *testing.T, pr *rig.PrivateRig) {
			c, rx := newCustomer(pr.Rig), pr.Receiver(reply)
			hook := c.register(rx.URL)
			event := c.Publish(sale)
			requireHeld(t, pr, c, hook, rx, event, code)
			if code == "timeout" {
				assert.GreaterOrEqual(t, c.AwaitDelivery(event, "held").Get("attempt_history.0.duration_ms").Int(), int64(9_900))
			}
		})
	}
}

func TestADispatcherKilledInMidSendLeavesOneRequestAndAHeldDelivery(t *testing.T) {
	t.Parallel()
	binary := buildDispatcher(t)
	pr := rig.Private(t, rig.Settings{Config: "profiles: {patient: {extends: propraven, timeout: 2m}}"})
	c, rx := newCustomer(pr.Rig, rig.JSON{"profile": "patient"}), pr.Receiver(rig.Hang)
	hook := c.register(rx.URL)

	var event string
	pr.Restart(stack.Dispatcher, func() {
		process := exec.CommandContext(t.Context(), binary)
		process.Env = append(pr.Stack().Environ(stack.Dispatcher), "POSTRIDER_LISTEN="+stack.AnyPort)
		process.Stderr = t.Output()
		require.NoError(t, process.Start())
		defer func() {
			assert.NoError(t, process.Process.Kill())
			assert.ErrorContains(t, process.Wait(), "killed")
		}()
		event = c.Publish(sale)
		rx.Await(1)
	})
	c.awaitLatest(hook, rig.JSON{"status": "in_flight", "last_error": nil})
	pr.Clock.Advance(2*time.Minute + 30*time.Second)
	requireHeld(t, pr, c, hook, rx, event, "transport")
}

func buildDispatcher(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "dispatcher-svc")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", binary)
	// With the flag that built this test, every dependency is in the build cache already.
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	}
	build.Args = append(build.Args, "../../../dispatcher-svc/cmd/dispatcher-svc")
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	return binary
}

func TestResolveSettlesAHeldDeliveryOnce(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	for outcome, want := range map[string]struct {
		status   string
		attempts int
	}{"delivered": {"delivered", 1}, "failed": {"dead_lettered", 1}, "retry": {"delivered", 2}} {
		c, rx := newCustomer(pr), pr.Receiver(reset, rig.Status(200))
		hook := c.register(rx.URL)
		resolve := "/v1/webhook-deliveries/" + c.AwaitDelivery(c.Publish(sale), "held").Get("id").String() + "/resolve"

		c.Post(resolve, rig.JSON{"outcome": outcome}).Expect(http.StatusOK)
		c.awaitLatest(hook, rig.JSON{"status": want.status, "attempts": want.attempts})
		assert.Len(t, rx.Requests(), want.attempts)
		c.Post(resolve, rig.JSON{"outcome": outcome}).Problem(http.StatusConflict, "conflict")
	}
}

func TestRecoverSendsHeldDeliveriesOnlyWhenAskedTo(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := newCustomer(pr)
	route := "/v1/webhooks/" + c.register(pr.Receiver(reset, rig.Status(200)).URL).ID + "/recover"
	event, since := c.Publish(sale), time.Now().Add(-time.Hour)
	c.AwaitDelivery(event, "held")

	rig.Has(t, c.Post(route, rig.JSON{"since": since}).Expect(http.StatusAccepted), rig.JSON{"queued": 0})
	rig.Has(t, c.Post(route, rig.JSON{"since": since, "statuses": []string{"held"}}).Expect(http.StatusAccepted), rig.JSON{"queued": 1})
	c.AwaitDelivery(event, "delivered", rig.JSON{"attempts": 2})
}
