package trail

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func openDB(t *testing.T) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), "audit")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), Migrations()))
	return db
}

func stored(t *testing.T, db *postgres.DB) (rows int) {
	t.Helper()
	require.NoError(t, db.Get(t.Context(), &rows, `SELECT count(*) FROM entries`))
	return rows
}

const month = 30 * 24 * time.Hour

var acme = auth.Caller{WorkspaceID: "acme"}

func add(t *testing.T, trail *Trail, caller auth.Caller, at time.Time, targets ...string) {
	t.Helper()
	var records []*peerv1.AuditRecord
	for _, target := range targets {
		records = append(records, &peerv1.AuditRecord{
			WorkspaceId: caller.WorkspaceID, TestMode: caller.TestMode, Target: target, At: timestamppb.New(at),
		})
	}
	require.NoError(t, trail.Append(t.Context(), records))
}

func numbers(n int) (targets []string) {
	for i := range n {
		targets = append(targets, strconv.Itoa(i+1))
	}
	return targets
}

func page(t *testing.T, trail *Trail, caller auth.Caller, limit *int32, offset string) (targets []string, next string) {
	t.Helper()
	reply, err := trail.ListAuditEntries(auth.WithCaller(t.Context(), caller), &postriderv1.ListAuditEntriesRequest{Limit: limit, Offset: offset})
	require.NoError(t, err)
	for _, entry := range reply.GetEntries() {
		targets = append(targets, entry.GetTarget())
	}
	return targets, reply.GetNextOffset()
}

func rest(t *testing.T, trail *Trail, caller auth.Caller, offset string) []string {
	t.Helper()
	targets, next := page(t, trail, caller, new(int32(2)), offset)
	if next == "" {
		return targets
	}
	return append(targets, rest(t, trail, caller, next)...)
}

func TestPagesRunNewestFirstWithoutSkipOrRepeatWhileEntriesArrive(t *testing.T) {
	t.Parallel()
	trail, now := New(openDB(t), time.Now, Limits{1000, month, 12 * month}), time.Now()
	add(t, trail, acme, now, "c", "d", "e")
	add(t, trail, acme, now.Add(-time.Second), "a", "b") // from a service that was read later

	first, next := page(t, trail, acme, new(int32(2)), "")
	assert.Equal(t, []string{"e", "d"}, first)
	add(t, trail, acme, now.Add(time.Second), "f")
	assert.Equal(t, []string{"c", "b", "a"}, rest(t, trail, acme, next))
}

func TestAPageHoldsAHundredByDefault(t *testing.T) {
	t.Parallel()
	trail := New(openDB(t), time.Now, Limits{1000, month, 12 * month})
	add(t, trail, acme, time.Now(), numbers(101)...)
	targets, next := page(t, trail, acme, nil, "")
	assert.Len(t, targets, 100)
	assert.Equal(t, []string{"1"}, rest(t, trail, acme, next))
}

func TestEachWorkspaceAndModeKeepsItsOwnNewestEntries(t *testing.T) {
	t.Parallel()
	trail := New(openDB(t), time.Now, Limits{3, month, 12 * month})
	acmeTest, other := auth.Caller{WorkspaceID: "acme", TestMode: true}, auth.Caller{WorkspaceID: "other"}
	add(t, trail, acme, time.Now(), "live")
	add(t, trail, other, time.Now(), "theirs")
	add(t, trail, acmeTest, time.Now(), numbers(trimStep+10)...)
	add(t, trail, acmeTest, time.Now(), "a", "b")

	assert.Equal(t, []string{"live"}, rest(t, trail, acme, ""))
	assert.Equal(t, []string{"theirs"}, rest(t, trail, other, ""))
	assert.Equal(t, []string{"b", "a", strconv.Itoa(trimStep + 10)}, rest(t, trail, acmeTest, ""))
	assert.Equal(t, 5, stored(t, trail.db))

	_, foreign := page(t, trail, acmeTest, new(int32(1)), "")
	assert.Empty(t, rest(t, trail, other, foreign))
}

func TestTheListKeepsToBothLimitsBeforePruning(t *testing.T) {
	t.Parallel()
	var clock storetest.Clock
	db := openDB(t)
	large := New(db, clock.Now, Limits{2 * trimStep, month, 12 * month})
	add(t, large, acme, clock.Now().Add(-time.Hour), append(numbers(trimStep), "old")...)
	add(t, large, acme, clock.Now(), "a", "b")

	tight := New(db, clock.Now, Limits{3, month, 12 * month})
	assert.Equal(t, []string{"b", "a", "old"}, rest(t, tight, acme, ""))
	clock.Advance(month - time.Hour)
	assert.Equal(t, []string{"b", "a"}, rest(t, tight, acme, ""))

	require.NoError(t, tight.Prune(t.Context()))
	assert.Equal(t, 2, stored(t, db))
}

func TestTextIsStoredAsItIs(t *testing.T) {
	t.Parallel()
	trail := New(openDB(t), time.Now, Limits{10, month, 12 * month})
	add(t, trail, acme, time.Now(), `{"a",'b'}\ä`, "NULL", "")
	assert.Equal(t, []string{"", "NULL", `{"a",'b'}\ä`}, rest(t, trail, acme, ""))
}

func TestARowThatPostgresWouldRefuseIsUnreadable(t *testing.T) {
	t.Parallel()
	payload, err := proto.Marshal(&peerv1.AuditRecords{Records: []*peerv1.AuditRecord{{Target: "a\x00"}}})
	require.NoError(t, err)
	_, err = Decode(payload)
	assert.ErrorContains(t, err, "records[0].target")
	_, err = Decode([]byte{0xff})
	assert.Error(t, err)
}

func addOperators(t *testing.T, trail *Trail, about string, at time.Time, targets ...string) {
	t.Helper()
	var records []*peerv1.AuditRecord
	for _, target := range targets {
		entry := audittrail.Entry{Action: "key.created", Target: target, TargetName: "Acme Ltd", Changes: audittrail.Changed("name", nil, "Acme Ltd")}
		records = append(records, entry.ByOperator(auth.Caller{Actor: "key:1", ActorName: "on call"}, at, about))
	}
	require.NoError(t, trail.Append(t.Context(), records))
}

func TestOnlyItsOwnRetentionBoundsTheOperatorsTrail(t *testing.T) {
	t.Parallel()
	var clock storetest.Clock
	trail := New(openDB(t), clock.Now, Limits{1, month, 12 * month})
	addOperators(t, trail, "acme", clock.Now(), "a", "b", "c")
	add(t, trail, acme, clock.Now(), "theirs")
	assert.Equal(t, []string{"theirs"}, rest(t, trail, acme, ""))

	clock.Advance(11 * month)
	require.NoError(t, trail.Prune(t.Context()))
	reply, err := trail.ListOperatorAuditEntries(t.Context(), &postriderv1.ListOperatorAuditEntriesRequest{})
	require.NoError(t, err)
	assert.Len(t, reply.GetEntries(), 3)
	assert.Equal(t, 3, stored(t, trail.db))

	clock.Advance(2 * month)
	require.NoError(t, trail.Prune(t.Context()))
	assert.Zero(t, stored(t, trail.db))
}

func TestErasingLeavesOnlyWhoDidWhatToTheID(t *testing.T) {
	t.Parallel()
	trail := New(openDB(t), time.Now, Limits{10, month, month})
	addOperators(t, trail, "acme", time.Now(), "a", "b", "c")
	addOperators(t, trail, "other", time.Now(), "d")
	add(t, trail, acme, time.Now(), "theirs")
	for _, want := range []int64{3, 1, 0} {
		rows, err := trail.Erase(t.Context(), "acme", 2)
		require.NoError(t, err)
		assert.Equal(t, want, rows)
	}

	assert.Empty(t, rest(t, trail, acme, ""))
	reply, err := trail.ListOperatorAuditEntries(t.Context(), &postriderv1.ListOperatorAuditEntriesRequest{})
	require.NoError(t, err)
	require.Len(t, reply.GetEntries(), 4)
	assert.Equal(t, "Acme Ltd", reply.GetEntries()[0].GetTargetName())
	for _, entry := range reply.GetEntries()[1:] {
		entry.Id, entry.CreatedAt = "", nil
		want := &postriderv1.AuditEntry{Action: "key.created", Actor: "key:1", ActorName: new("on call"), Target: "acme", WorkspaceId: new("acme")}
		assert.True(t, proto.Equal(want, entry), entry)
	}
}
