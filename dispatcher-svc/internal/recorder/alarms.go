package recorder

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/breaker"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/cause"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/outbox"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// Why an incident opens. The first two also pause the subscription.
const (
	causeGone     = cause.Gone
	causeFailing  = cause.Failing
	causeFailed   = cause.Failed
	causeHeld     = cause.Held
	causeCooldown = cause.Cooldown
)

// alarms are what a batch of reports means for people: incidents, and subscriptions to pause.
type alarms struct {
	incidents peerv1.IncidentChanges
	pauses    []store.PauseIntent
}

// consider takes a report and the health after it, and returns the id of the incident that is then open, or "".
func (a *alarms) consider(report Report, health breaker.Health) string {
	if report.Verdict.Status == delivery.Delivered {
		if health.Open() { // it was in flight before the cooldown, and nothing flows yet
			return health.IncidentID
		}
		if health.IncidentID != "" {
			a.change(report, health.IncidentID).Resolved = true
		}
		return ""
	}

	cause := causeOf(report, health)
	pauses := cause == causeGone || cause == causeFailing
	if pauses {
		a.pauses = append(a.pauses, store.PauseIntent{SubscriptionID: report.SubscriptionID, Epoch: report.To.Epoch, Reason: cause})
	}
	if cause == "" || health.IncidentID != "" && !pauses { // a pause is news even in an open incident
		return health.IncidentID
	}
	opened := a.change(report, cmp.Or(health.IncidentID, ident.New("wi")))
	opened.Cause, opened.ErrorCode, opened.HttpStatus = cause, report.Result.Code, int32(report.Result.Status)
	return opened.GetIncidentId()
}

// causeOf returns the gravest thing that a failure amounts to, or "".
func causeOf(report Report, health breaker.Health) string {
	// Only an answer from the subscription's present destination can pause it.
	if rules := report.To.Profile; !report.LeaseExpired && health.Epoch == report.To.Epoch {
		if rules.Retry.Disable.Has(report.Result.Status) {
			return causeGone
		}
		// Nothing is tried during a lapse, so the count starts again after one.
		failingFor := min(report.EndedAt.Sub(health.FailingSince), report.EndedAt.Sub(report.To.LapseEndedAt))
		if rules.DisableAfter > 0 && failingFor >= rules.DisableAfter {
			return causeFailing
		}
	}
	switch {
	case ident.IsIncidentEvent(report.EventType): // or two failing receivers would tell each other without end
		return ""
	case report.Verdict.Status == delivery.Failed:
		return causeFailed
	case report.Verdict.Status == delivery.Held:
		return causeHeld
	case health.Open() && !report.LeaseExpired:
		return causeCooldown
	default:
		return ""
	}
}

func (a *alarms) change(report Report, incidentID string) *peerv1.IncidentChange {
	change := &peerv1.IncidentChange{
		IncidentId:     incidentID,
		WorkspaceId:    report.WorkspaceID,
		SubscriptionId: report.SubscriptionID,
		At:             timestamppb.New(report.EndedAt),
	}
	a.incidents.Changes = append(a.incidents.Changes, change)
	return change
}

func (r Recorder) raise(ctx context.Context, a *alarms) error {
	if len(a.pauses) > 0 {
		if err := r.Store.AddPauseIntents(ctx, a.pauses); err != nil {
			return err
		}
		r.Store.AfterCommit(ctx, r.PauseWanted.Notify)
	}
	if len(a.incidents.GetChanges()) == 0 {
		return nil
	}
	return outbox.Write(ctx, r.Store.DB, outbox.Incidents, &a.incidents)
}
