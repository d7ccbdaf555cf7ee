// The Go client's tour; see takeTour.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	postrider "github.com/postrider-dev/postrider/sdk/go"
	"github.com/postrider-dev/postrider/sdk/go/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(got, want any) {
	if !reflect.DeepEqual(got, want) {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	id, data, subject := os.Getenv("WORKSPACE"), os.Getenv("DATA"), "orders/1 ?#%é:x"
	operator := must(client.New(os.Getenv("POSTRIDER_URL"), os.Getenv("POSTRIDER_KEY"), client.WithBackoff(10*time.Millisecond)))
	must(operator.CreateWorkspace(ctx, client.CreateWorkspaceRequest{ID: id, Name: "Tour", Profile: "raw", Metadata: map[string]string{"a": "1", "b": "2"}}))
	workspace := must(operator.UpdateWorkspace(ctx, id, client.UpdateWorkspaceRequest{Metadata: client.Set(map[string]client.Optional[string]{"a": client.Null[string]()})}))
	equal(workspace.Metadata, map[string]string{"b": "2"})

	acting := operator.With(client.WithWorkspace(id))
	customer := must(client.New(os.Getenv("POSTRIDER_URL"), must(acting.CreateWorkspaceKey(ctx, id, client.CreateWorkspaceKeyRequest{})).Key))
	hook := must(acting.CreateWebhook(ctx, client.CreateWebhookRequest{URL: os.Getenv("RECEIVER"), Events: []string{"order.*"}, Description: "note", RateLimit: client.Set(50)}))
	hook = must(acting.UpdateWebhook(ctx, hook.ID, client.UpdateWebhookRequest{RateLimit: client.Null[int]()}))
	equal([]any{hook.RateLimit == nil, *hook.Description, hook.Enabled}, []any{true, "note", true})
	queue := must(customer.CreateWebhook(ctx, client.CreateWebhookRequest{Destination: &client.DestinationInput{Type: "pull"}, Events: []string{"order.*"}}))

	event := client.PublishRequest{WorkspaceID: id, Type: "order.paid", Subject: subject, Data: []byte(data), ExpiresAt: time.Now().Add(time.Hour)}
	published := must(acting.Publish(ctx, event))
	equal(published.Duplicate, true)
	equal(len(must(operator.PublishBatch(ctx, client.PublishBatchRequest{Events: []client.PublishRequest{event, event}})).Results), 2)

	consuming, stop := context.WithCancel(ctx)
	defer stop()
	var calls, reports int
	options := client.ConsumeOptions{Lease: 10 * time.Second, OnError: func(error) { reports++ }}
	equal(customer.Consume(consuming, queue.ID, options, func(_ context.Context, d client.PulledDelivery) error {
		equal(string(must(postrider.Verify[json.RawMessage]([]byte(d.Body), d.Header(), []string{queue.Secret}, postrider.Standard))), data)
		switch calls++; calls {
		case 1:
			return errors.New("not now")
		case 4:
			stop()
		}
		return nil
	}), nil)
	equal([]int{calls, reports}, []int{4, 1})

	equal(string(must(customer.GetEvent(ctx, published.ID)).Data), data)
	equal(string(must(customer.GetFeedEvent(ctx, subject)).Data), data)
	var statuses []string
	for delivery, err := range customer.IterDeliveries(ctx, client.ListDeliveriesRequest{SubscriptionID: queue.ID, Limit: 2, Since: time.Now().Add(-time.Hour)}) {
		statuses = append(statuses, must(delivery, err).Status)
	}
	equal(statuses, []string{"delivered", "delivered", "delivered"})

	var exported []string
	for page, err := range operator.IterExport(ctx, client.ExportRequest{WorkspaceID: id, Secrets: true, Limit: client.Set(1)}) {
		for _, subscription := range must(page, err).Subscriptions {
			exported = append(exported, subscription.ID)
		}
	}
	equal(exported, []string{hook.ID, queue.ID})
	unmatched := must(operator.Publish(ctx, client.PublishRequest{WorkspaceID: id, Type: "user.left", Data: struct{}{}}))
	must(acting.EraseEvent(ctx, unmatched.ID, client.EraseEventRequest{}))
	_, err := customer.GetEvent(ctx, unmatched.ID)
	equal(client.ErrorCode(err), "not_found")

	_, err = customer.DeleteWebhook(ctx, queue.ID)
	equal(client.ErrorCode(err), "not_found") // the attempt whose answer was lost has deleted it
	_, err = customer.GetWebhook(ctx, queue.ID)
	equal(client.ErrorCode(err), "not_found")
	_, err = customer.CreateWebhook(ctx, client.CreateWebhookRequest{URL: os.Getenv("RECEIVER")})
	var refusal *client.Error
	equal(errors.As(err, &refusal), true)
	equal([]any{refusal.Status, refusal.Code, refusal.Errors[0].Field}, []any{400, "invalid_request", "events"})
	fmt.Println("done")
}
