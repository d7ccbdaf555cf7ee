package outbox

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// pace is the pause between reads of a topic that is not urgent.
const pace = time.Second

// Reader follows one topic of another service's outbox.
type Reader struct {
	Client peerv1.OutboxServiceClient
	Topic  Topic
	// Apply must be idempotent: a row comes again if its acknowledgement is lost.
	// With several replicas, rows may also come out of order.
	Apply func(ctx context.Context, rows []*peerv1.OutboxRow) error
	Log   *zap.Logger
}

// Run takes and applies rows until ctx ends. It outlasts failures on either side.
func (r Reader) Run(ctx context.Context) error {
	log := r.Log.With(zap.String("topic", string(r.Topic)))
	var applied []int64
	for {
		var taken *peerv1.TakeResponse
		if !loop.Retry(ctx, log, "take outbox rows", func(ctx context.Context) (err error) {
			taken, err = r.Client.Take(ctx, &peerv1.TakeRequest{Topic: string(r.Topic), Acknowledged: applied})
			return err
		}) {
			return nil
		}
		applied = nil

		if rows := taken.GetRows(); len(rows) > 0 {
			if !loop.Retry(ctx, log, "apply outbox rows", func(ctx context.Context) error {
				if err := r.Apply(ctx, rows); err != nil {
					return fmt.Errorf("rows from %d: %w", rows[0].GetId(), err)
				}
				return nil
			}) {
				return nil
			}
			for _, row := range rows {
				applied = append(applied, row.GetId())
			}
		}
		if !r.Topic.urgent() && !taken.GetMore() && !loop.Sleep(ctx, pace) {
			return nil
		}
	}
}
