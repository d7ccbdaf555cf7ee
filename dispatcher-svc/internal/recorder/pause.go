package recorder

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/internal/loop"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// pausePoll finds the intents of a replica that died before carrying them out.
const pausePoll = 10 * time.Second

// RequestPauses returns the component that asks subscriptions-svc for each pause that was decided on, until it has agreed.
func (r Recorder) RequestPauses(admin peerv1.CareServiceClient) func(context.Context) error {
	return func(ctx context.Context) error {
		for r.PauseWanted.Wait(ctx, pausePoll) {
			loop.Retry(ctx, r.Log, "pause subscriptions", func(ctx context.Context) error { return r.pauseAll(ctx, admin) })
		}
		return nil
	}
}

func (r Recorder) pauseAll(ctx context.Context, admin peerv1.CareServiceClient) error {
	for {
		intents, err := r.Store.PauseIntents(ctx)
		if err != nil || len(intents) == 0 {
			return err
		}
		for _, intent := range intents {
			if _, err := admin.Pause(ctx, &peerv1.PauseRequest{SubscriptionId: intent.SubscriptionID, Epoch: intent.Epoch, Reason: intent.Reason}); err != nil {
				return fmt.Errorf("pause %s: %w", intent.SubscriptionID, err)
			}
			if err := r.Store.DropPauseIntent(ctx, intent); err != nil {
				return err
			}
		}
	}
}
