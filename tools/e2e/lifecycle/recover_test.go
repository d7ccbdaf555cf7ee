package lifecycle_test

import (
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// tryRecover asks for everything of the last hour, or for what the fields say.
func (c customer) tryRecover(fields rig.JSON) rig.Answer {
	body := rig.JSON{"since": stamp(time.Now().Add(-time.Hour))}
	maps.Copy(body, fields)
	return c.Post(c.hook.Path+"/recover", body)
}

func (c customer) recovered(fields rig.JSON) int {
	return int(c.tryRecover(fields).Expect(http.StatusAccepted).Get("queued").Int())
}

func TestRecoverReplaysTheFailuresOfItsSpanOnly(t *testing.T) {
	t.Parallel()
	c := shared(t, "single-attempt", rig.Status(500))
	before, within, after := c.fail(), c.fail(), c.fail()
	c.rx.Script()

	assert.Equal(t, 1, c.recovered(rig.JSON{"since": within.Get("created_at").String(), "until": after.Get("created_at").String()}))
	c.Await(pathOf(within), rig.JSON{"status": "delivered", "attempts": 2})
	rig.Has(t, c.reread(before), rig.JSON{"status": "failed"})
	rig.Has(t, c.reread(after), rig.JSON{"status": "failed"})

	assert.Equal(t, 2, c.recovered(nil))
	c.AwaitTotals(rig.JSON{"delivered": 3})
	assert.Zero(t, c.recovered(nil))
}

func TestRecoverHurriesPendingDeliveriesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick")
	event := c.postpone()
	assert.Zero(t, c.recovered(nil))
	assert.Equal(t, 1, c.recovered(rig.JSON{"statuses": []string{"failed", "pending"}}))
	c.AwaitDelivery(event, "delivered", rig.JSON{"attempts": 2})
}

func TestRecoverQueuesWhatCameDuringAPauseOnce(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := customer{Workspace: pr.Workspace(), rx: pr.Receiver()}
	c.Publish(`{"before":"the subscription"}`)
	c.hook = c.Subscribe(c.rx.URL, rig.JSON{"max_concurrency": 1})
	first := c.deliver().EventID()

	c.change(rig.JSON{"enabled": false})
	missed := c.PublishMany(3)
	c.Publish(`{}`, rig.JSON{"type": "order.refunded"})
	c.tryRecover(rig.JSON{"missing": true}).Problem(409, "not_retryable", "paused")
	c.change(rig.JSON{"enabled": true})

	assert.Zero(t, c.recovered(nil))
	assert.Equal(t, 3, c.recovered(rig.JSON{"missing": true}))
	c.AwaitTotals(rig.JSON{"delivered": 4})
	assert.Zero(t, c.recovered(rig.JSON{"missing": true}))
	assert.Equal(t, append([]string{first}, missed...), rig.EventIDs(c.rx.Requests()))
}

func TestRecoverSpendsReplaysAsARetryDoes(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata", rig.Status(400))
	failed := c.fail()
	for attempts := 2; attempts <= 4; attempts++ {
		assert.Equal(t, 1, c.recovered(nil))
		c.Await(pathOf(failed), rig.JSON{"status": "failed", "attempts": attempts})
	}
	assert.Zero(t, c.recovered(nil))
}

func TestRecoverRefusesASpanOrStatusThatMakesNoSense(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick")
	c.Post(c.hook.Path+"/recover", rig.JSON{}).Problem(400, "invalid_request", "since")
	c.tryRecover(rig.JSON{"until": "2001-01-01T00:00:00Z"}).Problem(400, "invalid_request", "until")
	c.tryRecover(rig.JSON{"statuses": []string{"delivered"}}).Problem(400, "invalid_request", "statuses")
}
