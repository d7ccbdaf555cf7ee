package demo

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/internal/receiver"
	"github.com/postrider-dev/postrider/tools/internal/terminal"
)

// previewLength is how many characters of an event's data are shown.
const previewLength = 96

// received is a request that reached the receiver.
type received struct {
	eventID string
	body    []byte
	// err says why the signature was refused.
	err error
}

// verifyInto checks each request with the official library and passes it on.
func verifyInto(ctx context.Context, requests chan<- received, verifier *standardwebhooks.Webhook) receiver.Handler {
	return func(r *http.Request, body []byte) int {
		a := received{eventID: r.Header.Get(standardwebhooks.HeaderWebhookID), body: body, err: verifier.Verify(body, r.Header)}
		select {
		case <-ctx.Done():
			return http.StatusServiceUnavailable
		case requests <- a:
		}
		if a.err != nil {
			return http.StatusUnauthorized
		}
		return http.StatusNoContent
	}
}

func (a received) String() string {
	if a.err != nil {
		return "  REJECTED  " + preview(a.err.Error())
	}
	return fmt.Sprintf("  verified  %s  %s\n            %s",
		preview(a.eventID), preview(gjson.GetBytes(a.body, "type").Str), preview(gjson.GetBytes(a.body, "data").Raw))
}

// preview fits text on a line, and keeps control codes away from the terminal.
func preview(text string) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > previewLength {
		runes = append(runes[:previewLength-1], '…')
	}
	return terminal.Line(string(runes))
}
