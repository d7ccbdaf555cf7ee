package matcher_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestAnIDAdmitsOnlyTheSameFieldsAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.feed.put(subscription("wh_1", "acme", "*"))
	f.publish(order("acme", "e1"))
	occurred := time.UnixMicro(f.take()[0].GetOccurredAt())

	f.clock.Advance(48 * time.Hour)
	require.EqualExportedValues(t, &postriderv1.PublishResponse{Id: "e1", Duplicate: true}, f.publish(order("acme", "e1")))

	for _, change := range []func(*postriderv1.PublishRequest){
		func(req *postriderv1.PublishRequest) { req.Type = "order.sent" },
		func(req *postriderv1.PublishRequest) { req.Data = []byte(`{"n": 1}`) },
		func(req *postriderv1.PublishRequest) { req.Subject = new("s") },
		func(req *postriderv1.PublishRequest) { req.OccurredAt = timestamppb.New(occurred) },
	} {
		changed := order("acme", "e1")
		change(changed)
		_, err := f.publishBatch(order("acme", "innocent"), changed)
		requireRefusal(t, err, fault.Conflict, "events[1].id: ")
	}
	require.Equal(t, []int{1, 1}, []int{f.count("events"), f.count("outbox")})

	require.False(t, f.publish(order("globex", "e1")).GetDuplicate())
	require.False(t, f.publish(order("", "e1")).GetDuplicate())
}

func TestAnIdempotencyKeyNamesTheEventsThatHaveNoID(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ctx := metadata.AppendToOutgoingContext(t.Context(), auth.IdempotencyKeyHeader, "key 1")
	batch := &postriderv1.PublishBatchRequest{Events: []*postriderv1.PublishRequest{order("acme", ""), order("acme", ""), order("acme", "own")}}

	for _, repeated := range []bool{false, true} {
		single, err := f.client.Publish(ctx, order("acme", ""))
		require.NoError(t, err)
		several, err := f.client.PublishBatch(ctx, batch)
		require.NoError(t, err)
		require.Equal(t, "own", several.GetResults()[2].GetId())
		for _, result := range append(several.GetResults(), single) {
			require.Equal(t, repeated, result.GetDuplicate())
		}
	}

	other := order("acme", "")
	other.Type = "order.sent"
	_, err := f.client.Publish(ctx, other)
	requireRefusal(t, err, fault.Conflict, "Idempotency-Key")
	_, err = f.client.Publish(metadata.AppendToOutgoingContext(t.Context(), auth.IdempotencyKeyHeader, "key 2"), other)
	require.NoError(t, err)
}

func TestParallelPublishesOnTwoReplicasStoreEachIDOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.feed.put(subscription("wh_1", "acme", "*"))
	replicas := []postriderv1.PublishServiceClient{f.client, postriderv1.NewPublishServiceClient(f.dial(f.startReplica(), publisherKey))}

	const rounds, ids = 10, 20
	var fresh atomic.Int64
	for round := range rounds {
		var group errgroup.Group
		for publisher := range 50 {
			var events []*postriderv1.PublishRequest
			for i := range ids {
				events = append(events, order("acme", fmt.Sprint(round, ":", i)))
			}
			if publisher%2 == 1 {
				slices.Reverse(events) // opposite orders invite a deadlock
			}
			group.Go(func() error {
				reply, err := replicas[publisher%2].PublishBatch(t.Context(), &postriderv1.PublishBatchRequest{Events: events})
				for _, result := range reply.GetResults() {
					if !result.GetDuplicate() {
						fresh.Add(1)
					}
				}
				return err
			})
		}
		require.NoError(t, group.Wait())
	}
	require.EqualValues(t, rounds*ids, fresh.Load())
	require.Equal(t, rounds*ids, f.count("events"))
	require.Len(t, f.take(), rounds*ids)
}
