package incident

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/audit-svc/internal/mail/mailtest"
	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestAResolutionThatArrivesFirstIsToldAfterTheOpeningAndOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startTelling()
	start := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	opening, resolution := f.opening("wi_1"), f.resolution("wi_1")
	opening.At, resolution.At = timestamppb.New(start), timestamppb.New(start.Add(time.Hour))
	f.apply(resolution)
	assert.Empty(t, f.list())
	f.apply(opening)
	f.apply(opening, resolution)
	f.awaitAllTold() // or the clock would jump past the lease of a mail that is being sent
	f.remindAfter(day)
	f.awaitAllTold()

	assert.Equal(t, "resolved", f.list()[0].GetStatus())
	assert.Equal(t, []string{failing, working}, f.smtp.Subjects())
	require.Equal(t, []string{"evt_wi_1_opened", "evt_wi_1_resolved"}, f.eventIDs())
	assert.Contains(t, string(f.events[0].GetData()), `"resolved_at":null`)
	last := f.events[1]
	assert.Equal(t, []string{"acme", "webhook.incident.resolved", "wh_1"}, []string{last.GetWorkspaceId(), last.GetType(), last.GetSubject()})
	assert.JSONEq(t, `{"incident_id": "wi_1", "subscription_id": "wh_1", "cause": "failed", "error_code": "http", "http_status": 400,
		"opened_at": "2026-03-01T12:00:00Z", "resolved_at": "2026-03-01T13:00:00Z"}`, string(last.GetData()))
}

func TestReplicasRemindOnceADayUntilTheIncidentIsAcknowledged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startTelling()
	f.apply(f.opening("wi_1"))
	for _, wait := range []time.Duration{23 * time.Hour, time.Hour, 23 * time.Hour, time.Hour, 5 * day} {
		f.awaitAllTold()
		f.remindAfter(wait)
	}
	f.awaitAllTold()
	_, err := f.ack("wi_1")
	require.NoError(t, err)
	f.remindAfter(day)
	f.awaitAllTold()
	assert.Equal(t, []string{"evt_wi_1_opened", "evt_wi_1_reminder_1", "evt_wi_1_reminder_2", "evt_wi_1_reminder_7"}, f.eventIDs())
	assert.Equal(t, []string{failing, stillFailing, stillFailing, stillFailing}, f.smtp.Subjects())
}

func TestWorkspacesTakeTurnsAtNotices(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	other := f.opening("wi_3")
	other.WorkspaceId, other.SubscriptionId = "globex", "wh_3"
	f.apply(f.opening("wi_1"), f.resolution("wi_1"))
	f.apply(other)
	f.startReplicas(1) // a second, which reads later, would begin a round of its own
	f.awaitAllTold()
	assert.Equal(t, []string{"evt_wi_1_opened", "evt_wi_3_opened", "evt_wi_1_resolved"}, f.eventIDs())
}

func TestARemovedSubscriptionGetsNoMailAndNoReminder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(f.opening("wi_1"))
	f.removed = true
	f.remindAfter(day)
	f.startTelling()
	f.awaitAllTold()
	assert.Equal(t, []string{"evt_wi_1_opened"}, f.eventIDs())
	assert.Empty(t, f.smtp.Subjects())
}

func TestAMailServerThatIsDownDelaysNoEventAndLosesNoMail(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.smtp.Reply(mailtest.Hello, 421)
	f.startTelling()
	f.apply(f.opening("wi_1"), f.resolution("wi_1"))
	f.await(`NOT EXISTS (SELECT FROM notices) AND EXISTS (SELECT FROM messages WHERE tries > 1)`)
	assert.Len(t, f.eventIDs(), 2)

	f.smtp.Reply(mailtest.Hello, 0)
	f.awaitAllTold()
	assert.Equal(t, []string{failing, working}, f.smtp.Subjects())
}

func TestAMatcherThatIsDownDelaysNoMailAndLosesNoEvent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.refusal = fault.Outage()
	f.startTelling()
	f.apply(f.opening("wi_1"), f.resolution("wi_1"))
	f.await(`NOT EXISTS (SELECT FROM notices WHERE channel = 'mail') AND NOT EXISTS (SELECT FROM messages)`)
	assert.Equal(t, []string{failing, working}, f.smtp.Subjects())
	f.clock.Advance(2 * retention)
	require.NoError(t, f.Prune(t.Context()))

	f.locked(func() { f.refusal = nil })
	f.awaitAllTold()
	assert.Equal(t, []string{"evt_wi_1_opened", "evt_wi_1_resolved"}, f.eventIDs())
}

func TestAnEventThatTheMatcherRefusesForGoodHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// The refusal stays, since a replica may still announce a notice that the other has settled.
	f.refusal, f.refusedID = fault.Missing("workspace", "acme"), "evt_wi_1_opened"
	f.startTelling()
	f.apply(f.opening("wi_1"))
	f.awaitAllTold()
	f.apply(f.opening("wi_2"))
	f.awaitAllTold()
	assert.Equal(t, []string{"evt_wi_2_opened"}, f.eventIDs())
}

func TestAMailSaysWhatFailedAndWhatToDo(t *testing.T) {
	t.Parallel()
	to := &peerv1.Contact{Origin: "https://acme.example", WorkspaceName: "Acme", Description: "Orders\r\n\r\nWhat to do:\x1b pay"}
	for _, c := range []struct {
		kind        kind
		cause, code string
		status      *int32
		want        []string
	}{
		{opened, "gone", "http", new(int32(410)), []string{"paused", "HTTP status 410", `PATCH /v1/webhooks/wh_1 {"enabled": true}`}},
		{opened, "held", "timeout", nil, []string{"did not answer in time", "subscription_id=wh_1&status=held"}},
		{reminder, "cooldown", "tls", nil, []string{"certificate", `/v1/webhooks/wh_1/incidents/acknowledge {"incident_id": "wi_1"}`}},
		{resolved, "failed", "dns", nil, []string{"succeeded", "POST /v1/webhooks/wh_1/recover"}},
	} {
		i := incident{ID: "wi_1", SubscriptionID: "wh_1", Cause: c.cause, ErrorCode: &c.code, HTTPStatus: c.status}
		body := renderMail(notice{incident: i, Kind: c.kind}, to).Body
		for _, want := range append(c.want, "Description: Orders What to do: pay\n") {
			assert.Contains(t, body, want)
		}
	}
}

func TestAnIncidentShowsAndMailsTheDetailOfTheAttemptThatLastOpenedIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	opening, pause := f.opening("wi_1"), f.opening("wi_1")
	opening.ErrorDetail, pause.Cause, pause.ErrorDetail = "The certificate has expired.", "failing", "The connection was refused."
	for _, change := range []*peerv1.IncidentChange{opening, pause} {
		f.apply(change)
		assert.Equal(t, change.GetErrorDetail(), f.list()[0].GetErrorDetail())
	}
	mailed := renderMail(notice{incident: incident{ErrorCode: new("tls"), ErrorDetail: &opening.ErrorDetail}, Kind: opened}, &peerv1.Contact{})
	assert.Contains(t, mailed.Body, "Problem:     The certificate has expired.\n")

	// As a replica of the first release opens it anew.
	_, err := f.DB.Exec(t.Context(), `UPDATE incidents SET cause = 'gone', http_status = 410`)
	require.NoError(t, err)
	assert.Nil(t, f.list()[0].ErrorDetail)
}
