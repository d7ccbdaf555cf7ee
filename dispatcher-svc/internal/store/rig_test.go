package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const lease = 30 * time.Second

// rig is a Store over its own database, with a time that moves only when it is set.
type rig struct {
	Store

	t       *testing.T
	now     time.Time
	lastKey int64
}

func newRig(t *testing.T) *rig {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), "dispatcher")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), outbox.Migrations(), Migrations()))
	now := time.Date(2026, 3, 1, 12, 0, 0, 123456e3, time.UTC)
	return &rig{Store: Store{DB: db}, t: t, now: now, lastKey: now.UnixMicro()}
}

// match makes an event and its match, without storing them.
func (r *rig) match(subscriptionID string) *Match {
	r.lastKey++
	event := &delivery.Event{Key: r.lastKey, ID: delivery.ID(r.lastKey), Type: "order.paid", OccurredAt: r.now, Data: []byte(`{}`)}
	return &Match{Event: event, To: &delivery.Destination{}, Generation: 1, Status: delivery.Pending, Queued: delivery.Queued{
		Ref: delivery.Ref{WorkspaceID: "ws", Key: r.lastKey}, SubscriptionID: subscriptionID, EventKey: event.Key, Weight: 1, DueAt: r.now,
	}}
}

func (r *rig) insert(subscriptionID string) delivery.Queued {
	r.t.Helper()
	match := r.match(subscriptionID)
	r.mustInsert(match)
	return match.Queued
}

func (r *rig) candidate(q delivery.Queued) Candidate {
	return Candidate{Ref: q.Ref, Generation: 1, LeaseUntil: r.now.Add(lease)}
}

func (r *rig) claim(id int64, candidates ...Candidate) []Claimed {
	r.t.Helper()
	claimed, err := r.Claim(r.t.Context(), id, r.now, candidates)
	require.NoError(r.t, err)
	return claimed
}

// outcome is an attempt that ends now, in the given status. A retry is due at once.
func (r *rig) outcome(q delivery.Queued, claim int64, status delivery.Status) *Attempt {
	o := &Attempt{Queued: q, Claim: claim, StartedAt: r.now.Add(-time.Second), EndedAt: r.now, Next: delivery.State{Status: status}}
	switch status {
	case delivery.Delivered:
		o.Outcome = delivery.Outcome{Status: 200}
	case delivery.Held:
		o.Outcome = delivery.Outcome{Code: delivery.CodeTransport}
	case delivery.Pending:
		o.Next.DueAt = r.now
		fallthrough
	default:
		o.Outcome = delivery.Outcome{Status: 500, Code: delivery.CodeHTTP}
	}
	return o
}

func leaseExpired(o *Attempt) *Attempt {
	expired := *o
	expired.LeaseExpired = true
	return &expired
}

func (r *rig) settle(outcomes ...*Attempt) []int64 {
	r.t.Helper()
	keys, err := r.Settle(r.t.Context(), outcomes)
	require.NoError(r.t, err)
	return keys
}

func (r *rig) record(q delivery.Queued) Record {
	r.t.Helper()
	records, err := r.List(r.t.Context(), Query{WorkspaceID: q.WorkspaceID, Key: q.Key, Limit: 1})
	require.NoError(r.t, err)
	require.Len(r.t, records, 1)
	return records[0]
}

func (r *rig) count(query string) (n int) {
	r.t.Helper()
	require.NoError(r.t, r.Get(r.t.Context(), &n, `SELECT count(*) FROM `+query))
	return n
}

// insertClaim is the claim of the matches that are inserted as sending.
const insertClaim = -1

func (r *rig) mustInsert(matches ...*Match) Inserted {
	r.t.Helper()
	inserted, err := r.Insert(r.t.Context(), insertClaim, r.now, matches)
	require.NoError(r.t, err)
	return inserted
}
