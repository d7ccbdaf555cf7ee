package repair

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/recorder"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/send"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/profile"
)

const expiryInterval = 2 * time.Second

// ExpireLeases returns the component that gives an unknown outcome to each attempt whose dispatcher never reported.
func ExpireLeases(r recorder.Recorder) func(context.Context) error {
	return loop.Every(expiryInterval, r.Log, "expire leases", func(ctx context.Context) error {
		for {
			now := r.Now()
			if expired, err := r.Store.ExpiredClaims(ctx, now); err != nil || !expired {
				return err
			}
			if err := r.Store.InTx(ctx, func(ctx context.Context) error { return expireSome(ctx, r, now) }); err != nil {
				return err
			}
			loop.Sleep(ctx, 10*time.Millisecond) // what is left may be locked by another replica
		}
	})
}

func expireSome(ctx context.Context, r recorder.Recorder, now time.Time) error {
	abandoned, err := r.Store.TakeAbandoned(ctx, now)
	if err != nil || len(abandoned) == 0 {
		return err
	}
	ids := make([]string, len(abandoned))
	for i, row := range abandoned {
		ids[i] = row.SubscriptionID
	}
	destinations, err := r.Destinations.Current(ctx, ids...)
	if err != nil {
		return err
	}
	reports := make([]recorder.Report, len(abandoned))
	for i, row := range abandoned {
		reports[i] = presume(row, destinations[row.SubscriptionID], now)
	}
	return r.Record(ctx, reports)
}

func presume(row store.Abandoned, to *destination.Destination, now time.Time) recorder.Report {
	retry := profile.Retry{Unknown: profile.UnknownHeld} // with no profile to ask, nothing is sent twice
	if to.Profile != nil {
		retry = to.Profile.Retry
	}
	result := send.Result{Code: send.CodeTransport, Unknown: true}
	return recorder.Report{
		Outcome: store.Outcome{
			Queued: delivery.Queued{
				Ref:            delivery.Ref{WorkspaceID: row.WorkspaceID, Key: row.Key},
				SubscriptionID: row.SubscriptionID,
				EventKey:       row.EventKey,
				Weight:         row.Weight,
			},
			Claim:        row.Claim,
			StartedAt:    row.StartedAt,
			EndedAt:      now,
			Result:       result,
			Verdict:      delivery.NextState(retry, row.Nth, result, now, rand.Float64()),
			LeaseExpired: true,
		},
		To:         to,
		Generation: row.Generation,
		EventType:  row.EventType,
	}
}
