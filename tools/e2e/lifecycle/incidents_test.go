package lifecycle_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const (
	opened   = "webhook.incident.opened"
	reminder = "webhook.incident.reminder"
	resolved = "webhook.incident.resolved"
)

// awaitIncidents waits until the incidents have these statuses, newest first, and returns the newest one's id.
func (c customer) awaitIncidents(statuses ...string) string {
	return c.Await(c.hook.Path+"/incidents", rig.JSON{"incidents.#.status": statuses}).Get("incidents.0.id").String()
}

func (c customer) acknowledge(incidentID string) rig.Answer {
	return c.Post(c.hook.Path+"/incidents/acknowledge", rig.JSON{"incident_id": incidentID})
}

// watchIncidents subscribes a second receiver to the workspace's incident events.
func (c customer) watchIncidents(pager *rig.Receiver) customer {
	return customer{Workspace: c.Workspace, rx: pager, hook: c.Subscribe(pager.URL, rig.JSON{"events": []string{opened, reminder, resolved}})}
}

func typesOf(requests []rig.Request) []string {
	types := make([]string, len(requests))
	for i, request := range requests {
		types[i] = request.Get("type").String()
	}
	return types
}

func TestAcknowledgingAnIncidentHidesNoFailureCancelsNoRetryAndIsNoRecovery(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick")
	waiting := c.postpone()
	c.rx.Script(rig.Status(500))
	failed := c.fail()
	incident := c.awaitIncidents("open")
	assert.Regexp(t, `^wi_`, incident)

	c.acknowledge("wi_unknown").Problem(404, "not_found")
	c.acknowledge(incident).Expect(http.StatusOK)
	c.fail()
	assert.Equal(t, incident, c.awaitIncidents("acknowledged"))
	rig.Has(t, c.reread(failed), rig.JSON{"status": "failed"})
	c.AwaitDelivery(waiting, "pending", rig.JSON{"waiting_for": "retry"})
}

func TestASuccessfulTestOrReplayResolvesAnIncidentAndOldFailuresStayVisible(t *testing.T) {
	t.Parallel()
	c := shared(t, "quick-hintadata", rig.Status(400), rig.Status(200), rig.Status(400), rig.Status(200))
	old := c.fail()
	first := c.awaitIncidents("open")
	c.sendTest().Expect(http.StatusAccepted)
	c.awaitIncidents("resolved")
	c.acknowledge(first).Problem(409, "conflict")

	failed := c.fail()
	c.awaitIncidents("open", "resolved")
	c.retry(failed).Expect(http.StatusAccepted)
	c.awaitIncidents("resolved", "resolved")
	rig.Has(t, c.reread(old), rig.JSON{"status": "failed"})
}

func TestAHeldDeliveryOrACooldownOpensAnIncident(t *testing.T) {
	t.Parallel()
	for profile, cause := range map[string]string{"propraven": "held", "hintadata": "cooldown"} {
		c := shared(t, profile, rig.Drop)
		c.PublishMany(3)
		c.Await(c.hook.Path+"/incidents", rig.JSON{"incidents.#.cause": []string{cause}})
	}
}

func TestIncidentEventsGoOnlyToOtherSubscriptionsThatNameThemAndOpenNoIncident(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	c := newCustomer(pr, "single-attempt", rig.Status(500), rig.Status(200))
	c.change(rig.JSON{"events": []string{rig.EventType, opened, resolved}})
	c.Subscribe(pr.Receiver().URL, rig.JSON{"events": []string{"webhook.*"}})
	pager := c.watchIncidents(pr.Receiver(rig.Status(500)))

	c.fail()
	assert.Contains(t, pager.rx.Await(1)[0].Body, c.awaitIncidents("open"))
	c.AwaitTotals(rig.JSON{"failed": 2})
	c.deliver()
	assert.Equal(t, []string{opened, resolved}, typesOf(pager.rx.Await(2)))
	c.AwaitTotals(rig.JSON{"failed": 3, "delivered": 1})
	rig.Has(t, c.Get(pager.hook.Path+"/incidents").Expect(http.StatusOK), rig.JSON{"incidents.#": 0})
}

func TestWithAMailServer(t *testing.T) {
	t.Parallel()
	box := startMailbox(t)
	pr := rig.Private(t, rig.Settings{Variables: map[string]string{"POSTRIDER_SMTP_URL": box.url}})
	reachable := func(pr *rig.PrivateRig) (c customer, address string) {
		c, address = newCustomer(pr.Rig, "single-attempt", rig.Status(500), rig.Status(200)), rig.Unique("ops")+"@example.com"
		pr.Operator.Patch("/v1/admin/workspaces/"+c.ID, rig.JSON{"contact_email": address}).Expect(http.StatusOK)
		return c, address
	}

	pr.Run("an incident is announced, repeated daily until acknowledged, and its end announced", func(t *testing.T, pr *rig.PrivateRig) {
		heedful, address := reachable(pr)
		heedless, otherAddress := reachable(pr)
		pager := heedful.watchIncidents(pr.Receiver())
		heedful.fail()
		heedless.fail()
		for mails := 1; mails <= 2; mails++ {
			box.await(t, address, mails)
			box.await(t, otherAddress, mails)
			pager.rx.Await(mails)
			pager.AwaitTotals(rig.JSON{"failed": 1, "delivered": mails})
			if mails == 2 {
				heedful.acknowledge(heedful.awaitIncidents("open")).Expect(http.StatusOK)
			}
			pr.Clock.Advance(day)
		}
		box.await(t, otherAddress, 3) // The second day's reminders have been sent.

		heedful.deliver()
		assert.Equal(t, []string{opened, reminder, resolved}, typesOf(pager.rx.Await(3)))
		subjects := box.await(t, address, 3)
		assert.Len(t, subjects, 3)
		assert.NotEqual(t, subjects[0], subjects[1])
		assert.NotEqual(t, subjects[1], subjects[2])
	})

	pr.Run("an outage of the mail server delays mail and loses none", func(t *testing.T, pr *rig.PrivateRig) {
		c, address := reachable(pr)
		box.down.Store(true)
		c.fail()
		c.deliver()
		c.awaitIncidents("resolved")
		rig.Await(t, func() error {
			if box.refusals.Load() == 0 {
				return errors.New("no mail has been tried")
			}
			return nil
		})

		box.down.Store(false)
		pr.Clock.Advance(time.Hour)
		assert.Len(t, box.await(t, address, 2), 2)
	})
}
