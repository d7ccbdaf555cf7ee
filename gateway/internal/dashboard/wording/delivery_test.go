package wording_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/gateway/internal/dashboard/wording"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestEveryErrorCodeHasAReasonAndAdvice(t *testing.T) {
	t.Parallel()
	for _, code := range []string{
		"http", "dns", "tls", "timeout", "transport", "encryption", "destination_denied", "quota_exceeded",
		"source_changed", "source_expired", "subscription_changed", "subscription_removed", "test_mode", "too_old", "too_large", "auth", "cancelled_by_user", "event_erased",
	} {
		explanation := wording.Delivery(&postriderv1.Delivery{Status: "failed", LastErrorCode: &code}, nil)
		assert.Contains(t, explanation.Why, " ", code)
		assert.NotEmpty(t, explanation.Advice, code)
	}
}

func TestAStoryFollowsTheStatusAndTheWait(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status, waitingFor, code string
		answer                   int32
		want                     string
	}{
		{"delivered", "", "", 204, `^Delivered\|Your server answered 204 No Content.\|$`},
		{"failed", "", "http", 302, `302 Found.\|Redirects are not followed`},
		{"failed", "", "http", 599, `answered 599.\|Look in`},
		{"cancelled", "", "source_changed", 500, `A newer version`},
		{"pending", "retry", "tls", 0, `tried again\|No secure.*certificate`},
		{"pending", "cooldown", "", 0, `has been failing\|\|One delivery`},
		{"pending", "paused", "http", 410, `410 Gone.\|Resume`},
		{"pending", "order", "", 0, `an earlier delivery\|\|.*in order`},
		{"pending", "pull", "", 204, `to be pulled\|\|Your program`},
		{"pending", "lapsed", "", 0, `renewed`},
		{"pending", "capacity", "", 0, `its turn\|\|If this lasts`},
	} {
		explanation := wording.Delivery(&postriderv1.Delivery{Status: c.status, WaitingFor: &c.waitingFor, LastErrorCode: &c.code, LastResponseStatus: &c.answer}, nil)
		assert.Regexp(t, c.want, explanation.Headline+"|"+explanation.Why+"|"+explanation.Advice)
	}
}

func TestAnEndpointThatPullsHasNoServerToAnswer(t *testing.T) {
	t.Parallel()
	to := &postriderv1.Webhook{Destination: &postriderv1.Destination{Type: "pull"}}
	for status, code := range map[string]string{"sending": "", "delivered": "", "failed": "timeout"} {
		assert.Contains(t, wording.Delivery(&postriderv1.Delivery{Status: status, LastErrorCode: &code}, to).Why, "acknowledge", status)
		assert.Contains(t, wording.Attempt(&postriderv1.Attempt{ErrorCode: &code}, to), "acknowledged", status)
	}
}

func TestTheDetailOfAFailedConnectionReplacesTheGeneralWords(t *testing.T) {
	t.Parallel()
	const detail = "The certificate has expired; renew it."
	explanation := wording.Delivery(&postriderv1.Delivery{Status: "failed", LastErrorCode: new("tls"), LastErrorDetail: new(detail)}, nil)
	assert.Equal(t, []string{detail, ""}, []string{explanation.Why, explanation.Advice})
}

func TestADeliveryToAQueueIsExplainedWithoutAStatus(t *testing.T) {
	t.Parallel()
	to := &postriderv1.Webhook{Destination: &postriderv1.Destination{Type: "kafka"}}
	assert.Contains(t, wording.Delivery(&postriderv1.Delivery{Status: "delivered"}, to).Why, "stored it")
	for code, want := range map[string]string{"auth": "refused the credentials", "too_large": "too large for the destination", "rejected": "refused it"} {
		assert.Contains(t, wording.Attempt(&postriderv1.Attempt{ErrorCode: &code}, to), want)
		failed := &postriderv1.Delivery{Status: "failed", LastErrorCode: &code}
		assert.Contains(t, wording.Delivery(failed, to).Why, want)
		failed.LastErrorDetail = new("The cause.")
		assert.Equal(t, "The cause.", wording.Delivery(failed, to).Why)
	}
}
