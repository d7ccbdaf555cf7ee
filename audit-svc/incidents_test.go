package audit_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	audit "github.com/postrider-dev/postrider/audit-svc"
	"github.com/postrider-dev/postrider/audit-svc/internal/mail/mailtest"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// oneContact stands for subscriptions-svc, and knows only wh_1.
type oneContact struct {
	peerv1.UnimplementedCareServiceServer
}

func (oneContact) Contacts(context.Context, *peerv1.ContactsRequest) (*peerv1.ContactsResponse, error) {
	return &peerv1.ContactsResponse{Contacts: []*peerv1.Contact{{SubscriptionId: "wh_1", WorkspaceId: "acme", Email: "ops@acme.example"}}}, nil
}

func TestAnIncidentFromTheDispatcherIsMailedRemindedOfAndAcknowledged(t *testing.T) {
	t.Parallel()
	var (
		clock      storetest.Clock
		dispatcher *postgres.DB
	)
	cfg, env, smtp := settings(t), newEnv(t), mailtest.Start(t, mailtest.Options{})
	cfg.PostgresURL, cfg.SMTPURL, env.Now = storetest.PostgresURL(t), "smtp://"+smtp.Address, clock.Now
	_, cfg.SubscriptionsAddr = startPeer(t, cfg.Config, "subscriptions")
	_, cfg.MatcherAddr = startPeer(t, cfg.Config, "matcher")
	dispatcher, cfg.DispatcherAddr = startPeer(t, cfg.Config, "dispatcher")
	start(t, func(ctx context.Context) error { return audit.Run(ctx, cfg, env) })
	report := func(resolved bool) {
		require.NoError(t, outbox.Write(t.Context(), dispatcher, outbox.Incidents, &peerv1.IncidentChanges{Changes: []*peerv1.IncidentChange{{
			IncidentId: "wi_1", WorkspaceId: "acme", SubscriptionId: "wh_1", At: timestamppb.New(clock.Now()), Resolved: resolved,
		}}}))
	}
	awaitMail := func(number int, words string) {
		require.Eventually(t, func() bool { return len(smtp.Taken()) >= number }, time.Minute, 20*time.Millisecond)
		assert.Contains(t, smtp.Subjects()[number-1], words)
	}
	conn, err := service.Dial(env.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	acknowledge := func() string {
		ctx := metadata.AppendToOutgoingContext(t.Context(), auth.IdempotencyKeyHeader, "once")
		reply, err := postriderv1.NewIncidentServiceClient(conn).AcknowledgeIncident(ctx,
			&postriderv1.AcknowledgeIncidentRequest{Id: "wh_1", IncidentId: "wi_1"}, grpc.PerRPCCredentials(service.Bearer(acmeKey)))
		require.NoError(t, err)
		return reply.GetStatus()
	}

	report(false)
	awaitMail(1, "are failing")
	clock.Advance(24 * time.Hour)
	awaitMail(2, "still failing")
	assert.Equal(t, "acknowledged", acknowledge())
	report(true)
	awaitMail(3, "working again")
	assert.Equal(t, "acknowledged", acknowledge(), "the same Idempotency-Key replays the first answer")
}
