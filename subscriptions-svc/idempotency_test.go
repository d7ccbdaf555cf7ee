package subscriptions_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func once(ctx context.Context, key string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, auth.IdempotencyKeyHeader, key)
}

func TestCreationAndPreparationReplayTheirSecretOnAnyReplica(t *testing.T) {
	t.Parallel()
	r := start(t)
	replicas := []*replica{r, startWith(t, r.cfg)}
	acme := once(r.workspace("acme", ""), "key")
	// More duplicates than a replica has connections.
	created := make([]*postriderv1.Webhook, 40)
	require.NoError(t, errors.Join(concurrently(len(created), func(i int) (err error) {
		created[i], err = replicas[i%2].subscribeInTurn(acme)
		return err
	})...))
	require.NotEmpty(t, created[0].GetSecret())
	for _, duplicate := range created {
		requireSame(t, created[0], duplicate)
	}
	_, err := r.CreateWebhook(acme, &postriderv1.CreateWebhookRequest{Url: publicURL, Events: []string{"other"}})
	requireRefusal(t, err, fault.IdempotencyConflict, "")
	require.Len(t, r.changes(0, 100).GetSubscriptions(), 1)

	rotation := r.prepare(acme, created[0].GetId())
	requireSame(t, rotation, replicas[1].prepare(acme, created[0].GetId()))
	require.NoError(t, r.activate(acme, rotation))
	require.NoError(t, r.activate(acme, rotation))
}
