package recorder

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/profile"
)

// Record writes reports in the context's transaction, and updates the schedule after it commits.
func (r Recorder) Record(ctx context.Context, reports []*Report) error {
	r.noteChanges(ctx, reports) // first, so that it waits with no delivery locked
	var sent, unsent []*store.Attempt
	var uncopied []*delivery.Event
	for _, report := range reports {
		if report.Event != nil && report.Event.Uncopied && report.Next.Status != delivery.Delivered {
			uncopied = append(uncopied, report.Event)
		}
		if !report.Unsent {
			report.SentTo = report.address()
			sent = append(sent, &report.Attempt)
			continue
		}
		unsent = append(unsent, &report.Attempt)
		if report.IsProbe() {
			if err := r.Store.ReleaseProbe(ctx, report.SubscriptionID, report.ProbeUntil); err != nil {
				return err
			}
		}
	}
	if slices.ContainsFunc(reports, func(report *Report) bool { return report.To.Ordering != "" }) {
		r.Store.AfterCommit(ctx, r.LinesMoved.Notify)
	}
	if err := r.Store.CopyData(ctx, uncopied); err != nil {
		return err
	}
	if len(unsent) > 0 {
		if err := r.Store.Unclaim(ctx, unsent); err != nil {
			return err
		}
	}
	if len(sent) == 0 {
		return nil
	}

	keys, err := r.Store.Settle(ctx, sent)
	if err != nil {
		return err
	}
	slices.Sort(keys)
	// An attempt whose delivery has been erased must leave nothing, not even its address.
	isUnsettled := func(attempt *store.Attempt) bool {
		_, found := slices.BinarySearch(keys, attempt.Key)
		return !found
	}
	if err := r.Store.SaveAddresses(ctx, r.Now(), slices.DeleteFunc(sent, isUnsettled)); err != nil {
		return err
	}
	var settled []*Report
	for _, report := range reports {
		if !report.Unsent && !isUnsettled(&report.Attempt) {
			settled = append(settled, report)
		}
	}
	locked, err := r.Store.LockHealth(ctx, successesOf(settled))
	if err != nil {
		return err
	}
	if err := r.updateHealth(ctx, settled, locked.Others); err != nil {
		return err
	}
	r.Store.AfterCommit(ctx, func() {
		if err := r.followUp(ctx, settled, locked.Others); err != nil {
			r.Log.Debug("retries are left to the sweep", zap.Error(err))
		}
		if err := r.forgetRemoved(ctx, locked.Created); err != nil {
			r.Log.Debug("the health of removed subscriptions is left to the daily pass", zap.Error(err))
		}
	})
	return nil
}

// updateHealth adds the reports to the locked health, in the map and in the store.
func (r Recorder) updateHealth(ctx context.Context, settled []*Report, health map[string]delivery.Health) error {
	if len(health) == 0 {
		return nil
	}
	var alerts alerts
	for _, report := range settled {
		state, unwritten := health[report.SubscriptionID]
		if !unwritten {
			continue
		}
		if report.current != nil {
			state = state.In(report.current.Epoch)
		}
		if !report.LeaseExpired { // that is our failure, not the receiver's
			state = state.After(delivery.AttemptResult{
				Epoch:     report.To.Epoch,
				EndedAt:   report.EndedAt,
				Succeeded: report.Next.Status == delivery.Delivered,
				Permanent: report.Next.Permanent,
				Probe:     report.IsProbe(),
				Unbuilt:   report.Outcome.Unbuilt,
			}, report.To.Breaker())
		}
		state.WorkspaceID, state.IncidentID = report.WorkspaceID, alerts.add(report, state)
		health[report.SubscriptionID] = state
	}
	if err := r.raise(ctx, &alerts); err != nil {
		return err
	}
	return r.Store.SaveHealth(ctx, slices.Collect(maps.Values(health)))
}

// successesOf sums up the reports of each subscription, unless one of them is eventful.
func successesOf(reports []*Report) []store.Successes {
	sums := make(map[string]store.Successes)
	for _, report := range reports {
		sum, seen := sums[report.SubscriptionID]
		if report.eventful() || seen && sum.Count == 0 {
			sum = store.Successes{}
		} else {
			sum.Count, sum.Epoch = sum.Count+1, max(sum.Epoch, report.To.Epoch)
			if report.EndedAt.After(sum.LastAt) {
				sum.LastAt = report.EndedAt
			}
		}
		sum.SubscriptionID = report.SubscriptionID
		sums[report.SubscriptionID] = sum
	}
	return slices.Collect(maps.Values(sums))
}

// address returns where the attempt went. Only a worker's report has the subscription as it was then.
func (r *Report) address() *delivery.Address {
	switch {
	case r.LeaseExpired, r.Outcome.Unbuilt:
		return nil
	case r.Of == nil && !r.To.Pulled(): // it has changed since the consumer pulled
		return delivery.NewAddress(r.SubscriptionID, profile.PullName)
	default:
		return r.To.Address
	}
}

// eventful is false of a success that was no probe.
func (r *Report) eventful() bool { return r.Next.Status != delivery.Delivered || r.IsProbe() }

// followUp schedules retries, and holds or frees the subscriptions whose breaker may have moved.
func (r Recorder) followUp(ctx context.Context, settled []*Report, health map[string]delivery.Health) error {
	eventful := slices.DeleteFunc(settled, func(report *Report) bool { return !report.eventful() })
	if len(eventful) == 0 {
		return nil
	}
	// Read after the commit: a change that cancelled the queue while these were in flight shows here.
	destinations, err := r.Destinations.Current(ctx, subscriptionIDs(eventful)...)
	if err != nil {
		return err
	}

	var unwanted []store.Reason
	var retriedEvents []int64
	retries, workspaceOf := map[string][]delivery.Queued{}, map[string]string{}
	for _, report := range eventful {
		workspaceOf[report.SubscriptionID] = report.WorkspaceID
		if report.Next.Status != delivery.Pending {
			continue
		}
		decision := delivery.Decide(destinations[report.SubscriptionID], delivery.Facts{Generation: report.Generation}, r.Now())
		if decision.Action == delivery.Cancel {
			unwanted = append(unwanted, store.Reason{Ref: report.Ref, Code: decision.Reason})
			continue
		}
		retriedEvents = append(retriedEvents, report.EventKey)
		report.DueAt = report.Next.DueAt
		retries[report.SubscriptionID] = append(retries[report.SubscriptionID], report.Queued)
	}

	var updates []schedule.Update
	for id, to := range destinations {
		updates = append(updates, schedule.Add(workspaceOf[id], to, retries[id]...).Holding(health[id].In(to.Epoch).CooldownUntil))
	}
	if err := r.Store.Cancel(ctx, r.Now(), unwanted); err != nil {
		return err
	}
	// Their events may have expired while they were in flight.
	return errors.Join(r.Schedule.Apply(ctx, updates...), r.Store.TrackExpiring(ctx, r.Now(), retriedEvents))
}

func subscriptionIDs(reports []*Report) []string {
	ids := make([]string, len(reports))
	for i, report := range reports {
		ids[i] = report.SubscriptionID
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
