package worker

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/breaker"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/keyring"
)

// How long a subscription is held before it is looked at again.
const (
	recheckProbe    = time.Second
	recheckUnusable = 10 * time.Second
)

// handleRejected finds why leases were refused, and sets the schedule right so that they are not offered in vain again.
func (w *Worker) handleRejected(ctx context.Context, refused []job) error {
	if len(refused) == 0 {
		return nil
	}
	refs, subscriptionIDs := make([]delivery.Ref, len(refused)), make([]string, len(refused))
	for i, j := range refused {
		refs[i], subscriptionIDs[i] = j.Ref, j.SubscriptionID
	}
	pending, pendingErr := w.Store.StillPending(ctx, refs)
	health, healthErr := w.Store.Health(ctx, subscriptionIDs...)
	if err := errors.Join(pendingErr, healthErr); err != nil {
		for _, j := range refused {
			w.Schedule.Release(j.Lease, schedule.Returned)
		}
		return err
	}

	var updates []schedule.Update
	var cancellations []store.Reason
	var errs []error
	now := w.Now()
	for _, j := range refused {
		row, isPending := pending[j.Key]
		state := health[j.SubscriptionID].In(j.to.Epoch)
		update, ending := schedule.Add(j.WorkspaceID, j.to), schedule.Returned

		switch diagnose(j, row, isPending, state, now) {
		case notPending:
			w.Schedule.Release(j.Lease, schedule.Unused)
			continue
		case unwanted:
			cancellations = append(cancellations, store.Reason{Ref: j.Ref, Code: cancellation(j, row)})
			update, ending = update.Holding(time.Time{}), schedule.Unused
		case waiting:
			update, ending = schedule.Clear(j.WorkspaceID, j.to), schedule.Unused
		case unusable:
			errs = append(errs, w.explainUnusable(ctx, j))
			update = update.Holding(now.Add(recheckUnusable))
		case early:
			update, ending = schedule.Add(j.WorkspaceID, j.to, row.Queued), schedule.Unused
		case coolingDown:
			update = update.Holding(nextLook(state, now))
		case probeDue:
			launched, err := w.probe(ctx, j)
			errs = append(errs, err)
			state.ProbeUntil = now.Add(recheckProbe) // one try for each subscription in this batch
			health[j.SubscriptionID] = state
			if launched {
				continue
			}
		case outdated:
		}
		updates = append(updates, update)
		w.Schedule.Release(j.Lease, ending)
	}
	// Releases ride on the next Claim, so these updates reach Redis before them.
	return errors.Join(append(errs, w.Store.Cancel(ctx, now, cancellations), w.Schedule.Apply(ctx, updates...))...)
}

func nextLook(health breaker.Health, now time.Time) time.Time {
	if health.CooldownUntil.After(now) {
		return health.CooldownUntil
	}
	return now.Add(recheckProbe)
}

// probe tries to make the job the one attempt after a cooldown. It reports whether it has taken over the lease.
func (w *Worker) probe(ctx context.Context, j job) (bool, error) {
	c := newClaim(true, newWave())
	claimed, err := w.Store.ClaimProbe(ctx, c.id, w.Now(), j.SubscriptionID, j.candidate())
	if err != nil {
		w.giveBack(c, j)
		return true, err
	}
	return len(w.launch(ctx, c, []job{j}, claimed)) == 0, nil
}

func (w *Worker) explainUnusable(ctx context.Context, j job) error {
	w.Log.Error("a subscription cannot be sent to, and its deliveries wait",
		zap.String("subscription", j.SubscriptionID), zap.Error(j.to.Unusable))
	if errors.Is(j.to.Unusable, keyring.ErrUnreadable) {
		return w.Store.Explain(ctx, store.Reason{Ref: j.Ref, Code: delivery.CodeEncryption})
	}
	return nil
}
