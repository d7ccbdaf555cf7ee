package operations_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func scrape(t *testing.T, pr *rig.PrivateRig) string {
	t.Helper()
	answer := rig.Attach(t, "http://"+pr.Stack().Telemetry.MetricsAddr, "").Operator.Get("/metrics")
	require.Equal(t, http.StatusOK, answer.Status)
	return answer.Body
}

func awaitMetric(t *testing.T, pr *rig.PrivateRig, series string, wanted func(float64) bool) {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`)
	rig.Await(t, func() error {
		found := line.FindStringSubmatch(scrape(t, pr))
		if found == nil {
			return fmt.Errorf("there is no %s", series)
		}
		if value, err := strconv.ParseFloat(found[1], 64); err != nil || !wanted(value) {
			return fmt.Errorf("unwanted: %s", found[0])
		}
		return nil
	})
}

func is(want float64) func(float64) bool    { return func(got float64) bool { return got == want } }
func over(least float64) func(float64) bool { return func(got float64) bool { return got > least } }

func TestMetricsShowWhatIsBehind(t *testing.T) {
	t.Parallel()
	const (
		lag       = `postrider_outbox_lag_seconds{service="matcher",topic="matches"}`
		oldestDue = `postrider_oldest_due_seconds{service="dispatcher"}`
	)
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_METRICS_LISTEN": stack.AnyPort}})
	held, open := rig.Gate()
	ws, rx := pr.Workspace(rig.JSON{"profile": "patient"}), pr.Receiver(held)
	hook := ws.Subscribe(rx.URL, rig.JSON{"max_concurrency": 1})

	pr.Restart(stack.Dispatcher, func() {
		ws.PublishMany(2)
		awaitMetric(t, pr, lag, over(0.5))
	})
	awaitMetric(t, pr, lag, is(0))
	rx.Await(1)
	pr.Clock.Advance(time.Minute)
	awaitMetric(t, pr, oldestDue, over(60))
	ws.Patch(hook.Path, rig.JSON{"enabled": false}).Expect(http.StatusOK)
	awaitMetric(t, pr, oldestDue, is(0))
	ws.Patch(hook.Path, rig.JSON{"enabled": true}).Expect(http.StatusOK)
	open()
	awaitMetric(t, pr, `postrider_attempts_total{outcome="delivered",service="dispatcher"}`, is(2))
	awaitMetric(t, pr, `postrider_calls_total{code="ok",method="PublishService/PublishBatch",service="matcher"}`, is(1))
	awaitMetric(t, pr, `postrider_dependency_up{dependency="redis",service="dispatcher"}`, is(1))

	shown := scrape(t, pr)
	assert.NotContains(t, shown, ws.ID, "a label has no bound")
	assert.NotContains(t, shown, hook.ID, "a label has no bound")
	for _, example := range []string{"alerts.yaml", "grafana.json"} {
		text, err := os.ReadFile("../../../examples/monitoring/" + example)
		require.NoError(t, err)
		names := regexp.MustCompile(`postrider_\w+`).FindAllString(string(text), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			assert.Regexp(t, `(?m)^`+name+`\{`, shown, "%s uses %s", example, name)
		}
	}
}

// spans is an OTLP collector. It keeps "service: span" by trace.
type spans struct {
	mu      sync.Mutex
	byTrace map[string][]string
}

func (s *spans) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var export collector.ExportTraceServiceRequest
	if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &export) != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range export.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				id := hex.EncodeToString(span.GetTraceId())
				for _, attribute := range resource.GetResource().GetAttributes() {
					if attribute.GetKey() == "service.name" {
						s.byTrace[id] = append(s.byTrace[id], attribute.GetValue().GetStringValue()+": "+span.GetName())
					}
				}
			}
		}
	}
}

func TestATraceAndARequestIDFollowAPublish(t *testing.T) {
	t.Parallel()
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	collected := &spans{byTrace: map[string][]string{}}
	server := httptest.NewServer(collected)
	t.Cleanup(server.Close)
	pr := rig.Private(t, rig.Settings{Verbose: true, Variables: map[string]string{"POSTRIDER_TRACES_URL": server.URL + "/v1/traces", "POSTRIDER_TRACE_RATIO": "0"}})
	ws, rx := pr.Workspace(), pr.Receiver(rig.Status(500), rig.Status(200))
	ws.Subscribe(rx.URL)

	answer := pr.Operator.With("traceparent", "00-"+traceID+"-00f067aa0ba902b7-01").With("X-Request-Id", "order-17").Post("/v1/events", ws.Event(`{}`))
	assert.Equal(t, "order-17", answer.Header.Get("X-Request-Id"))
	assert.Contains(t, pr.Log(), "request_id:order-17")
	assert.Regexp(t, `^req_\w+$`, ws.With("X-Request-Id", "not safe\tto log").Get("/v1/webhooks").Header.Get("X-Request-Id"))
	assert.Empty(t, rx.Await(2)[0].Header.Get("traceparent"), "a customer has no business with the operator's traces")

	rig.Await(t, func() error {
		collected.mu.Lock()
		defer collected.mu.Unlock()
		if len(collected.byTrace[traceID]) < 4 {
			return fmt.Errorf("only %v", collected.byTrace)
		}
		assert.Len(t, collected.byTrace, 1, "with a ratio of 0, only a caller starts a trace")
		assert.ElementsMatch(t, []string{
			"postrider-gateway: postrider.v1.PublishService/Publish", "postrider-matcher: postrider.v1.PublishService/Publish",
			"postrider-dispatcher: attempt", "postrider-dispatcher: attempt",
		}, collected.byTrace[traceID])
		return nil
	})
}
