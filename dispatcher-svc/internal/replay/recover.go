package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	recoveryStep = 1000
	// answerWithin is how long a request works on its recovery before leaving the rest to the background.
	answerWithin = 3 * time.Second
)

// Recovery is a request to catch a subscription up, and how far it has got. It is stored as JSON.
type Recovery struct {
	SubscriptionID string    `json:"subscription_id"`
	Since          time.Time `json:"since"`
	Until          time.Time `json:"until"`
	// Statuses and Missing are the parts still to do, in that order.
	Statuses []delivery.Status `json:"statuses"`
	Missing  bool              `json:"missing"`

	// DueAt is the same for all its deliveries, so that they go out in match order.
	DueAt time.Time `json:"due_at"`
	// Cursor is the place within the current part.
	Cursor int64 `json:"cursor"`
}

func (job *Recovery) done() bool { return len(job.Statuses) == 0 && !job.Missing }

// Recover queues what the recovery asks for, skipping deliveries that a retry
// would refuse. It returns how many it queued, and whether more will follow in the background.
func (r Replayer) Recover(ctx context.Context, to *delivery.Destination, job Recovery) (queued int64, continuing bool, err error) {
	if err := checkSubscription(to); err != nil {
		return 0, false, err
	}
	job.DueAt = r.Now()
	// Pending ones first, or those that the other parts make pending would count twice.
	job.Statuses = slices.DeleteFunc([]delivery.Status{delivery.Pending, delivery.Failed, delivery.Held}, func(status delivery.Status) bool {
		return !slices.Contains(job.Statuses, status)
	})

	for started := time.Now(); !job.done(); {
		if time.Since(started) > answerWithin {
			return queued, true, r.postpone(ctx, job)
		}
		count, err := r.step(ctx, to, &job)
		if err != nil {
			return 0, false, err
		}
		queued += count
	}
	return queued, false, nil
}

// step does a bounded piece of the recovery, and advances it.
func (r Replayer) step(ctx context.Context, to *delivery.Destination, job *Recovery) (int64, error) {
	if len(job.Statuses) == 0 {
		return r.queueMissing(ctx, job)
	}
	records, err := r.Store.List(ctx, store.Query{
		WorkspaceID:    to.WorkspaceID,
		TestMode:       to.TestMode,
		SubscriptionID: job.SubscriptionID,
		Status:         job.Statuses[0],
		Since:          job.Since,
		Until:          job.Until,
		BeforeKey:      job.Cursor,
		Limit:          recoveryStep,
	})
	if err != nil {
		return 0, err
	}
	if len(records) < recoveryStep {
		job.Statuses, job.Cursor = job.Statuses[1:], 0
	} else {
		job.Cursor = records[len(records)-1].Key
	}
	now := r.Now()
	records = slices.DeleteFunc(records, func(record store.Record) bool { return check(record, to, now) != nil })
	if records, err = r.Store.AdmitReplays(ctx, now, to, records); err != nil {
		return 0, err
	}
	return r.requeue(ctx, to, job.DueAt, records)
}

func (r Replayer) queueMissing(ctx context.Context, job *Recovery) (int64, error) {
	page, err := r.Matcher.MatchMissed(ctx, &peerv1.MatchMissedRequest{
		SubscriptionId: job.SubscriptionID,
		Since:          job.Since.UnixMicro(),
		Until:          job.Until.UnixMicro(),
		After:          job.Cursor,
	})
	if err != nil {
		return 0, fmt.Errorf("match missed events: %w", err)
	}
	job.Cursor, job.Missing = page.GetAfter(), page.GetMore()
	return r.Intake.Accept(ctx, page.GetBatch())
}
