package spine

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const maxDataBytes = 1 << 20

func dataOfSize(bytes int) string { return `{"t":"` + strings.Repeat("x", bytes-len(`{"t":""}`)) + `"}` }

func dataOfDepth(levels int) string {
	return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels)
}

func TestTheOfficialLibraryVerifiesADelivery(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, rx := pr.Workspace(rig.JSON{"profile": "standard"}), pr.Receiver()
	webhook := ws.Subscribe(rx.URL + "?source=postrider")
	other := ws.Subscribe(rx.URL, rig.JSON{"events": []string{"order.refunded"}})

	event := ws.Publish(`{"total": 12}`, rig.JSON{"occurred_at": "2026-01-02T03:04:05Z"})

	ws.AwaitDelivery(event, "delivered", rig.JSON{"subscription_id": webhook.ID, "attempts": 1, "last_response_status": 200})
	request := rx.Await(1)[0]
	assert.NoError(t, request.Verify(webhook.Secret))
	assert.Error(t, request.Verify(other.Secret))
	assert.Equal(t, event, request.EventID())
	assert.Equal(t, http.MethodPost, request.Method)
	assert.Contains(t, request.URI, "?source=postrider")
	assert.Equal(t, "application/json", request.Header.Get("Content-Type"))
	assert.JSONEq(t, `{"type":"order.paid","timestamp":"2026-01-02T03:04:05Z","data":{"total":12}}`, request.Body)
}

func TestDataArrivesByteForByteOnEveryAttempt(t *testing.T) {
	t.Parallel()
	for name, data := range map[string]string{
		"key order and spaces": `{"z":1, "a":1.0,"m":{"y":1,"b":2}}`,
		"long numbers":         `{"id":7615917337495251231,"x":-1.7976931348623157e+308}`,
		"escapes":              `{"t":"a<b & c","u":"\u00e9","v":"é"}`,
		"NUL":                  `{"t":"a\u0000b"}`,
		"repeated keys":        "{\r\n\t\"a\": 1,\r\n\t\"a\": 2\r\n}",
		"the deepest":          dataOfDepth(100),
		"the largest":          dataOfSize(maxDataBytes),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pr := rig.Shared(t)
			ws, rx := pr.Workspace(), pr.Receiver(rig.Status(500), rig.Status(200))
			webhook := ws.Subscribe(rx.URL)

			delivery := ws.AwaitDelivery(ws.Publish(data), "delivered", rig.JSON{"attempt_history.#.http_status": []int{500, 200}})

			requests := rx.Requests()
			require.Len(t, requests, 2)
			for _, request := range requests {
				assert.Equal(t, data, request.Get("data").Raw)
				assert.NoError(t, request.Verify(webhook.Secret))
			}
			assert.Equal(t, data, ws.Get("/v1/webhook-deliveries/"+delivery.Get("id").String()).Expect(200).Get("data").Raw)
		})
	}
}
