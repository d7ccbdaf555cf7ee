package recorder

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/breaker"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/internal/profile"
)

func failure(t *testing.T) (Report, breaker.Health) {
	catalog, err := profile.Load("")
	require.NoError(t, err)
	standard, _ := catalog.Profile("standard")
	report := Report{To: &destination.Destination{Profile: standard, Epoch: 7}, EventType: "order.paid"}
	report.EndedAt, report.Result.Status, report.Verdict.Status = time.Now(), 500, delivery.Pending
	return report, breaker.Health{Epoch: 7, FailingSince: report.EndedAt}
}

func TestWhatAFailureAmountsTo(t *testing.T) {
	const fiveDays = 5 * 24 * time.Hour
	for name, tc := range map[string]struct {
		change func(*Report, *breaker.Health)
		want   string
	}{
		"one that will be retried":   {func(*Report, *breaker.Health) {}, ""},
		"the last one":               {func(r *Report, _ *breaker.Health) { r.Verdict.Status = delivery.Failed }, causeFailed},
		"an unknown one":             {func(r *Report, _ *breaker.Health) { r.Verdict.Status, r.LeaseExpired = delivery.Held, true }, causeHeld},
		"one that opens the breaker": {func(r *Report, h *breaker.Health) { h.CooldownUntil = r.EndedAt }, causeCooldown},
		"a 410":                      {func(r *Report, _ *breaker.Health) { r.Result.Status = 410 }, causeGone},
		"a 410 from a replaced URL":  {func(r *Report, h *breaker.Health) { r.Result.Status, h.Epoch = 410, 8 }, ""},
		"five days of them":          {func(r *Report, _ *breaker.Health) { r.EndedAt = r.EndedAt.Add(fiveDays) }, causeFailing},
		"just under five days":       {func(r *Report, _ *breaker.Health) { r.EndedAt = r.EndedAt.Add(fiveDays - time.Second) }, ""},
		"five days with a lapse in them": {func(r *Report, _ *breaker.Health) {
			r.EndedAt, r.To.LapseEndedAt = r.EndedAt.Add(fiveDays), r.EndedAt.Add(time.Hour)
		}, ""},
		"our own crash": {func(r *Report, h *breaker.Health) { r.LeaseExpired, h.FailingSince = true, time.Time{} }, ""},
		"of an incident event": {func(r *Report, _ *breaker.Health) {
			r.Verdict.Status, r.EventType = delivery.Failed, "webhook.incident.opened"
		}, ""},
	} {
		report, health := failure(t)
		tc.change(&report, &health)
		assert.Equal(t, tc.want, causeOf(report, health), name)
	}
}

func TestAnIncidentOpensOnceAndTheNextSuccessResolvesIt(t *testing.T) {
	report, health := failure(t)
	var a alarms
	for _, status := range []delivery.Status{delivery.Failed, delivery.Failed, delivery.Delivered, delivery.Delivered} {
		report.Verdict.Status = status
		health.IncidentID = a.consider(report, health)
	}
	changes := a.incidents.GetChanges()
	require.Len(t, changes, 2)
	assert.Equal(t, changes[0].GetIncidentId(), changes[1].GetIncidentId())
	assert.Equal(t, []bool{false, true}, []bool{changes[0].GetResolved(), changes[1].GetResolved()})
	assert.Empty(t, health.IncidentID)
}

func TestAPauseIsToldEvenInAnOpenIncident(t *testing.T) {
	report, health := failure(t)
	report.Result.Status, health.IncidentID = 410, "wi_1"
	var a alarms
	assert.Equal(t, "wi_1", a.consider(report, health))
	require.Len(t, a.incidents.GetChanges(), 1)
	assert.Equal(t, causeGone, a.incidents.GetChanges()[0].GetCause())
}

func TestASuccessFromBeforeACooldownResolvesNothing(t *testing.T) {
	report, health := failure(t)
	report.Verdict.Status, health.IncidentID, health.CooldownUntil = delivery.Delivered, "wi_1", report.EndedAt.Add(time.Minute)
	var a alarms
	assert.Equal(t, "wi_1", a.consider(report, health))
	assert.Empty(t, a.incidents.GetChanges())
}
