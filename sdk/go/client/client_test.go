package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postrider-dev/postrider/sdk/go/client"
)

type answer struct {
	Status  int
	Headers map[string]string
	Body    string
	// Fault is "lose", "cut" or "hang".
	Fault string
}

func ok(body string) answer { return answer{Status: http.StatusOK, Body: body} }

type request struct {
	line, body string
	header     http.Header
}

// serve returns a client of a server that gives the answers in turn and then hangs, and what that server has been sent.
func serve(t *testing.T, answers ...answer) (*client.Client, func() []request) {
	var (
		mu   sync.Mutex
		seen []request
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		next := answer{Fault: "hang"}
		if len(seen) < len(answers) {
			next = answers[len(seen)]
		}
		seen = append(seen, request{r.Method + " " + r.RequestURI, string(body), r.Header})
		mu.Unlock()
		switch next.Fault {
		case "hang":
			<-r.Context().Done()
		case "lose":
			panic(http.ErrAbortHandler)
		case "cut":
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "{}")
		default:
			for name, value := range next.Headers {
				w.Header().Set(name, value)
			}
			w.WriteHeader(next.Status)
			_, _ = io.WriteString(w, next.Body)
		}
	}))
	server.Config.SetKeepAlivesEnabled(false) // or net/http would make some of the retries
	t.Cleanup(server.Close)
	api, err := client.New(server.URL+"/", "key\n", client.WithRetries(3), client.WithBackoff(time.Millisecond))
	equal(t, nil, err)
	return api, func() []request {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if !reflect.DeepEqual(want, got) {
		t.Fatalf("got %#v (%[1]v), want %#v", got, want)
	}
}

func read[T any](t *testing.T, file string) (content T) {
	text, err := os.ReadFile(file)
	equal(t, nil, err)
	equal(t, nil, json.Unmarshal(text, &content))
	return content
}

type cases struct {
	Data    string
	NotJSON []string `json:"not_json"`
	Calls   []struct {
		Name, Code string
		Answers    []answer
		Status     int
		Delete     bool
		AtLeastMS  int64 `json:"at_least_ms"`
	}
}

const casesFile = "../../client-cases.json"

var background = context.Background()

func TestTheSharedCalls(t *testing.T) {
	for _, c := range read[cases](t, casesFile).Calls {
		t.Run(c.Name, func(t *testing.T) {
			api, seen := serve(t, c.Answers...)
			began := time.Now()
			var err error
			if c.Delete {
				var gone *client.DeleteWebhookResponse
				if gone, err = api.DeleteWebhook(background, "wh_1"); err == nil {
					equal(t, "wh_1", gone.Deleted)
				}
			} else {
				_, err = api.Publish(background, client.PublishRequest{Type: "a", Data: map[string]int{}})
			}
			equal(t, true, time.Since(began).Milliseconds() >= c.AtLeastMS)
			equal(t, len(c.Answers), len(seen()))
			key := seen()[0].header.Get("Idempotency-Key")
			equal(t, c.Delete, key == "")
			for _, again := range seen() {
				equal(t, seen()[0], again)
			}
			if c.Code == "" {
				equal(t, nil, err)
				return
			}
			var failure *client.Error
			equal(t, true, errors.As(err, &failure))
			equal(t, []any{c.Code, c.Status, key}, []any{failure.Code, failure.Status, failure.IdempotencyKey})
		})
	}
}

func TestEveryRouteHasAMethod(t *testing.T) {
	type document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	methods := map[string]int{}
	for i, kind := 0, reflect.TypeFor[*client.Client](); i < kind.NumMethod(); i++ {
		methods[strings.ToLower(kind.Method(i).Name)] = i
	}
	for path, operations := range read[document](t, "../../../proto/openapi.json").Paths {
		for verb, operation := range operations {
			i, found := methods[strings.ToLower(operation.OperationID)]
			if !found {
				t.Fatalf("%s has no method: run make generate", operation.OperationID)
			}
			api, seen := serve(t, ok("{}"))
			method, args := reflect.ValueOf(api).Method(i), []reflect.Value{reflect.ValueOf(background)}
			for n := 1; n < method.Type().NumIn()-1; n++ {
				args = append(args, reflect.New(method.Type().In(n)).Elem())
				if args[n].Kind() == reflect.String {
					args[n].SetString("a/b c?é")
				}
			}
			equal(t, nil, method.Call(args)[1].Interface())
			equal(t, strings.ToUpper(verb)+" "+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "a%2Fb%20c%3F%C3%A9"), seen()[0].line)
		}
	}
}

func TestRawDataKeepsItsBytesBothWays(t *testing.T) {
	data := read[cases](t, casesFile).Data
	api, seen := serve(t, ok("{}"), ok("{}"), ok(`{"id":"data", "data": `+data+` }`))
	event := `{"type":"a","data":` + data + `}`
	_, err := api.Publish(background, client.PublishRequest{Type: "a", Data: []byte("\uFEFF" + data)})
	equal(t, nil, err)
	equal(t, event, seen()[0].body)
	_, err = api.PublishBatch(background, client.PublishBatchRequest{Events: []client.PublishRequest{
		{Type: "a", Data: json.RawMessage(data)}, {Type: "b", Data: struct{ Text string }{"<"}},
	}})
	equal(t, nil, err)
	equal(t, `{"events":[`+event+`,{"type":"b","data":{"Text":"<"}}]}`, seen()[1].body)
	equal(t, false, seen()[0].header.Get("Idempotency-Key") == seen()[1].header.Get("Idempotency-Key"))

	stored, err := api.GetEvent(background, "data")
	equal(t, nil, err)
	equal(t, data, string(stored.Data))
}

func TestAnExportIsImportedAsItCame(t *testing.T) {
	item := `{"workspace_id":"a","enabled":false,"filter":{"id":7615917337495251231},"body":{"z":"<","a":1.0},"keep_responses":false}`
	api, seen := serve(t, ok(`{"subscriptions":[`+item+`],"next_offset":"2"}`), ok("{}"))
	page, err := api.Export(background, client.ExportRequest{}, client.WithTimeout(0))
	equal(t, nil, err)
	request, err := page.ImportRequest()
	equal(t, nil, err)
	_, err = api.ImportSubscriptions(background, request)
	equal(t, nil, err)
	equal(t, `{"subscriptions":[`+item+`]}`, seen()[1].body)
}

func TestAMistakeIsRefusedBeforeAnythingIsSent(t *testing.T) {
	api, seen := serve(t)
	for _, text := range append(read[cases](t, casesFile).NotJSON, "\"\xff\"") {
		_, err := api.PublishBatch(background, client.PublishBatchRequest{Events: []client.PublishRequest{{}, {Data: []byte(text)}}})
		equal(t, true, strings.Contains(err.Error(), "events: item 1: data: the bytes are not one JSON value"))
	}
	for _, id := range []string{"", ".", ".."} {
		_, err := api.EraseEvent(background, id, client.EraseEventRequest{})
		equal(t, true, strings.Contains(err.Error(), "{id} cannot be"))
	}
	_, err := api.GetUsage(background, client.WithWorkspace("a\r\nb"))
	equal(t, true, strings.Contains(err.Error(), "Postrider-Workspace must be printable"))
	equal(t, 0, len(seen()))
	_, err = client.New("localhost:8080", "key")
	equal(t, true, err != nil)
}

func TestAnUpdateTellsUnsetFromNullAndZero(t *testing.T) {
	api, seen := serve(t, ok("{}"), ok("{}"))
	_, err := api.UpdateWebhook(background, "wh", client.UpdateWebhookRequest{
		Description: client.Set(""), RateLimit: client.Null[int](), Enabled: client.Set(false), Filter: client.Null[any](),
	})
	equal(t, nil, err)
	equal(t, `{"description":"","rate_limit":null,"enabled":false,"filter":null}`, seen()[0].body)
	_, err = api.UpdateWorkspace(background, "ws", client.UpdateWorkspaceRequest{
		Quota:    client.Set(client.QuotaInput{MaxEndpoints: client.Set[int64](0)}),
		Metadata: client.Set(map[string]client.Optional[string]{"a": client.Null[string](), "b": client.Set("c")}),
	})
	equal(t, nil, err)
	equal(t, `{"quota":{"max_endpoints":0},"metadata":{"a":null,"b":"c"}}`, seen()[1].body)
}

func TestOptionsApplyToTheirCallAlone(t *testing.T) {
	api, seen := serve(t, ok("{}"), ok("{}"))
	_, _ = api.RetryDelivery(background, "d", client.WithWorkspace("acme"), client.WithIdempotencyKey("mine"))
	_, _ = api.RetryDelivery(background, "d")
	first, second := seen()[0].header, seen()[1].header
	equal(t, []string{"Bearer key", "acme", "mine"}, []string{first.Get("Authorization"), first.Get("Postrider-Workspace"), first.Get("Idempotency-Key")})
	equal(t, true, second.Get("Postrider-Workspace") == "" && second.Get("Idempotency-Key") != "mine")
}

func TestAnIteratorCrossesEmptyPagesAndEndsWithAnError(t *testing.T) {
	api, seen := serve(t, ok(`{"deliveries":[{"id":"1"}],"next_offset":"a+"}`), ok(`{"deliveries":[],"next_offset":"b"}`),
		ok(`{"deliveries":[{"id":"2","status":"new"}],"next_offset":"c"}`), answer{Status: 401, Body: `{"code":"unauthenticated"}`})
	var got []string
	api.IterDeliveries(background, client.ListDeliveriesRequest{Since: time.Unix(0, 0)})(func(d client.Delivery, err error) bool {
		got = append(got, d.ID+client.ErrorCode(err))
		return true
	})
	equal(t, []string{"1", "2", "unauthenticated"}, got)
	equal(t, "GET /v1/webhook-deliveries?offset=a%2B&since=1970-01-01T00%3A00%3A00Z", seen()[1].line)
}

func TestACallEndsAtItsTimeoutOrWithItsContext(t *testing.T) {
	api, _ := serve(t)
	_, err := api.GetUsage(background, client.WithTimeout(10*time.Millisecond))
	equal(t, "timeout", client.ErrorCode(err))

	api, _ = serve(t, answer{Status: http.StatusServiceUnavailable})
	ctx, cancel := context.WithTimeout(background, 100*time.Millisecond)
	defer cancel()
	_, err = api.GetUsage(ctx, client.WithBackoff(time.Hour))
	equal(t, true, errors.Is(err, context.DeadlineExceeded))
}

func TestConsumeAcknowledgesWhatWasHandledThroughAnOutageAndAStop(t *testing.T) {
	lost := answer{Fault: "lose"}
	api, seen := serve(t, ok(`{"deliveries":[{"id":"good"},{"id":"bad"}]}`), lost, ok(`{"ignored":[]}`),
		ok(`{"deliveries":[{"id":"last"},{"id":"left"}]}`), ok(`{"ignored":[]}`))
	ctx, stop := context.WithCancel(background)
	defer stop()
	var reported []string
	options := client.ConsumeOptions{OnError: func(err error) { reported = append(reported, client.ErrorCode(err)) }}
	equal(t, nil, api.With(client.WithRetries(0)).Consume(ctx, "wh", options, func(_ context.Context, d client.PulledDelivery) error {
		switch d.ID {
		case "bad":
			return errors.New("not now")
		case "last":
			stop()
		}
		return nil
	}))
	equal(t, []string{"", "connection_failed"}, reported)
	equal(t, `{"delivery_ids":["good"]}`, seen()[2].body)
	equal(t, `{"delivery_ids":["last"]}`, seen()[4].body)
}

func TestConsumeEndsOnARefusalOrDuringALongPoll(t *testing.T) {
	api, _ := serve(t, answer{Status: http.StatusUnauthorized, Body: `{"code":"unauthenticated"}`})
	equal(t, "unauthenticated", client.ErrorCode(api.Consume(background, "wh", client.ConsumeOptions{}, nil)))

	ctx, stop := context.WithTimeout(background, 100*time.Millisecond)
	defer stop()
	options := client.ConsumeOptions{OnError: func(err error) { t.Error(err) }}
	equal(t, nil, api.With(client.WithTimeout(time.Millisecond), client.WithRetries(0)).Consume(ctx, "wh", options, nil))
}
