package incident

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/audit-svc/internal/mail"
	"github.com/postrider-dev/postrider/audit-svc/internal/mail/mailtest"
	"github.com/postrider-dev/postrider/audit-svc/internal/trail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	failing      = "Webhooks to https://acme.example are failing"
	stillFailing = "Webhooks to https://acme.example are still failing"
	working      = "Webhooks to https://acme.example are working again"
)

// peers stands for the other services, in which acme has wh_1 and wh_2.
type peers struct {
	peerv1.CareServiceClient
	peerv1.EventServiceClient

	mu      sync.Mutex
	removed bool
	refusal error
	// refusedID limits the refusal to one event, if it is set.
	refusedID string
	events    []*peerv1.AnnounceRequest
}

func (p *peers) locked(work func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	work()
}

func (p *peers) Contacts(_ context.Context, req *peerv1.ContactsRequest, _ ...grpc.CallOption) (*peerv1.ContactsResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var reply peerv1.ContactsResponse
	for _, id := range req.GetSubscriptionIds() {
		if !p.removed && (id == "wh_1" || id == "wh_2") {
			reply.Contacts = append(reply.Contacts, &peerv1.Contact{
				SubscriptionId: id, WorkspaceId: "acme", Email: "ops@acme.example", Origin: "https://acme.example",
			})
		}
	}
	return &reply, nil
}

func (p *peers) Announce(_ context.Context, req *peerv1.AnnounceRequest, _ ...grpc.CallOption) (*peerv1.AnnounceResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal != nil && (p.refusedID == "" || p.refusedID == req.GetId()) {
		return nil, p.refusal
	}
	if !slices.ContainsFunc(p.events, func(e *peerv1.AnnounceRequest) bool { return e.GetId() == req.GetId() }) {
		p.events = append(p.events, req)
	}
	return &peerv1.AnnounceResponse{}, nil
}

func (p *peers) eventIDs() (ids []string) {
	p.locked(func() {
		for _, event := range p.events {
			ids = append(ids, event.GetId())
		}
	})
	return ids
}

type fixture struct {
	*Service
	peers

	t      *testing.T
	asAcme context.Context
	clock  storetest.Clock
	smtp   *mailtest.Server
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), "audit")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), Migrations(), mail.Migrations(), trail.Migrations()))

	f := &fixture{t: t, smtp: mailtest.Start(t, mailtest.Options{})}
	f.asAcme = auth.WithCaller(t.Context(), auth.Caller{WorkspaceID: "acme", Actor: "key"})
	server, err := mail.ParseServer("smtp://"+f.smtp.Address, "alerts@postrider.example")
	require.NoError(t, err)
	now, log := f.clock.Now, zaptest.NewLogger(t)
	f.Service = NewService(Deps{
		DB: db, Subscriptions: &f.peers, Events: &f.peers, Now: now, Log: log,
		Trail: trail.New(db, now, trail.Limits{Entries: 10, Retention: retention}), Mail: mail.NewQueue(db, server, now, log),
	})
	return f
}

// startTelling runs two replicas of each loop.
func (f *fixture) startTelling() { f.startReplicas(2) }

func (f *fixture) startReplicas(count int) {
	var group errgroup.Group
	for _, run := range slices.Repeat([]func(context.Context) error{f.RunEvents, f.RunMail, f.Mail.Run}, count) {
		group.Go(func() error { return run(f.t.Context()) })
	}
	f.t.Cleanup(func() { assert.NoError(f.t, group.Wait()) })
}

func (f *fixture) opening(id string) *peerv1.IncidentChange {
	return &peerv1.IncidentChange{
		IncidentId: id, WorkspaceId: "acme", SubscriptionId: "wh_1", At: timestamppb.New(f.Now()), Cause: "failed", ErrorCode: "http", HttpStatus: 400,
	}
}

func (f *fixture) resolution(id string) *peerv1.IncidentChange {
	return &peerv1.IncidentChange{IncidentId: id, WorkspaceId: "acme", SubscriptionId: "wh_1", At: timestamppb.New(f.Now()), Resolved: true}
}

func (f *fixture) apply(changes ...*peerv1.IncidentChange) {
	require.NoError(f.t, f.Apply(f.t.Context(), changes))
}

func (f *fixture) ack(id string) (*postriderv1.Incident, error) {
	return f.AcknowledgeIncident(f.asAcme, &postriderv1.AcknowledgeIncidentRequest{Id: "wh_1", IncidentId: id})
}

func (f *fixture) list() []*postriderv1.Incident {
	reply, err := f.ListIncidents(f.asAcme, &postriderv1.ListIncidentsRequest{Id: "wh_1"})
	require.NoError(f.t, err)
	return reply.GetIncidents()
}

// remindAfter moves the clock, and lets several replicas race.
func (f *fixture) remindAfter(wait time.Duration) {
	f.clock.Advance(wait)
	var replicas errgroup.Group
	for range 4 {
		replicas.Go(func() error { return f.Remind(f.t.Context()) })
	}
	require.NoError(f.t, replicas.Wait())
}

func (f *fixture) await(condition string) {
	f.t.Helper()
	require.Eventually(f.t, func() bool {
		var holds bool
		return f.DB.Get(f.t.Context(), &holds, `SELECT `+condition) == nil && holds
	}, time.Minute, 10*time.Millisecond, condition)
}

func (f *fixture) awaitAllTold() {
	f.t.Helper()
	f.await(`NOT EXISTS (SELECT FROM notices) AND NOT EXISTS (SELECT FROM messages)`)
}
