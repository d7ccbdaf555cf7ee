package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var errLost = errors.New("lost")

type fixture struct {
	*testing.T
	db     *postgres.DB
	now    time.Time
	server *Server
}

func setUp(t *testing.T) *fixture {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), "writer")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), Migrations()))
	f := &fixture{T: t, db: db, now: time.Now()}
	f.server = f.newServer()
	return f
}

func (f *fixture) newServer() *Server {
	server := NewServer(f.db, func() time.Time { return f.now }, zaptest.NewLogger(f), f.Context().Done(), Matches, BulkMatches, Audit, Counts)
	server.Expand = func(_ context.Context, rows []*Row) (err error) {
		for _, row := range rows {
			row.Payload, err = proto.Marshal(wrapperspb.String(fmt.Sprint("read ", row.FirstKey)))
		}
		return err
	}
	return server
}

// run keeps a component running until the test ends.
func (f *fixture) run(component func(context.Context) error) {
	var group errgroup.Group
	group.Go(func() error { return component(f.Context()) })
	f.Cleanup(func() { assert.NoError(f, group.Wait()) })
}

func (f *fixture) write(topic Topic, text string) {
	require.NoError(f, Write(f.Context(), f.db, topic, wrapperspb.String(text)))
}

func (f *fixture) fill(topic Topic, rows int) {
	_, err := f.db.Exec(f.Context(), `INSERT INTO outbox (topic, payload) SELECT $1, '' FROM generate_series(1, $2)`, topic, rows)
	require.NoError(f, err)
}

func (f *fixture) take(topic Topic, acknowledged ...*peerv1.OutboxRow) *peerv1.TakeResponse {
	req := &peerv1.TakeRequest{Topic: string(topic)}
	for _, row := range acknowledged {
		req.Acknowledged = append(req.Acknowledged, row.GetId())
	}
	taken, err := f.server.Take(f.Context(), req)
	require.NoError(f, err)
	return taken
}

func (f *fixture) texts(taken *peerv1.TakeResponse) (texts []string) {
	for _, row := range taken.GetRows() {
		var text wrapperspb.StringValue
		require.NoError(f, proto.Unmarshal(row.GetPayload(), &text))
		texts = append(texts, text.GetValue())
	}
	return texts
}

func (f *fixture) waitFor(condition string) {
	f.Helper()
	require.Eventually(f, func() bool {
		var holds bool
		return f.db.Get(f.Context(), &holds, `SELECT `+condition) == nil && holds
	}, time.Minute, 10*time.Millisecond, condition)
}

const drained = `NOT EXISTS (SELECT FROM outbox)`

// client lets a function stand for the connection to a server of the first release, which has no Stream.
type client func(context.Context, *peerv1.TakeRequest) (*peerv1.TakeResponse, error)

func (c client) Take(ctx context.Context, req *peerv1.TakeRequest, _ ...grpc.CallOption) (*peerv1.TakeResponse, error) {
	return c(ctx, req)
}

func (client) Stream(context.Context, ...grpc.CallOption) (peerv1.OutboxService_StreamClient, error) {
	return nil, status.Error(codes.Unimplemented, "unknown method")
}

func TestARowCommitsOnlyWithItsTransaction(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	for text, outcome := range map[string]error{"kept": nil, "undone": errLost} {
		err := f.db.InTx(t.Context(), func(ctx context.Context) error {
			require.NoError(t, Write(ctx, f.db, Audit, wrapperspb.String(text)))
			assert.NotContains(t, f.texts(f.take(Audit)), text)
			return outcome
		})
		require.ErrorIs(t, err, outcome)
	}
	f.now = f.now.Add(leaseTime)
	assert.Equal(t, []string{"kept"}, f.texts(f.take(Audit)))
}

func TestARowThatCommitsLateIsNotPassedOver(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	var first *peerv1.TakeResponse
	require.NoError(t, f.db.InTx(t.Context(), func(ctx context.Context) error {
		err := Write(ctx, f.db, Audit, wrapperspb.String("slow"))
		f.write(Audit, "quick")
		first = f.take(Audit)
		return err
	}))
	assert.Equal(t, []string{"quick"}, f.texts(first))
	assert.Equal(t, []string{"slow"}, f.texts(f.take(Audit, first.GetRows()...)))
}

func TestATopicGivesItsOwnRowsInOrderEvenEmptyOnes(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.write(Audit, "one")
	f.write(Counts, "other")
	f.write(Audit, "")
	taken := f.take(Audit)
	assert.Equal(t, []string{"one", ""}, f.texts(taken))
	assert.False(t, taken.GetMore())
}

func TestADeadReadersRowsComeAgainAfterTheLease(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.write(Audit, "one")
	require.Len(t, f.take(Audit).GetRows(), 1)

	f.now = f.now.Add(leaseTime - time.Millisecond)
	assert.Empty(t, f.take(Audit).GetRows())
	f.now = f.now.Add(time.Millisecond)
	again := f.take(Audit)
	assert.Equal(t, []string{"one"}, f.texts(again))

	f.now = f.now.Add(leaseTime)
	assert.Empty(t, f.take(Audit, again.GetRows()...).GetRows(), "a late acknowledgement still counts")
	f.waitFor(drained)
}

func TestBulkRowsComeOneAtATimeAndApartFromOrdinaryOnes(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	for _, text := range []string{"bulk 1", "bulk 2", "bulk 3"} {
		require.NoError(t, WriteBulk(t.Context(), f.db, "a", BulkDeliveries, wrapperspb.String(text)))
	}
	f.write(Matches, "small")
	assert.Equal(t, []string{"small"}, f.texts(f.take(Matches)))
	first := f.take(BulkMatches)
	assert.Equal(t, []string{"bulk 1"}, f.texts(first))
	f.now = f.now.Add(leaseTime)
	assert.Equal(t, []string{"bulk 2"}, f.texts(f.take(BulkMatches, first.GetRows()...)))
}

func TestATakeStopsAtItsSizeButAlwaysGivesARow(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	for _, size := range []int{takeBytes + 1, takeBytes / 2, takeBytes / 2, 1} {
		f.write(Audit, string(make([]byte, size)))
	}
	for _, want := range []struct {
		rows int
		more bool
	}{{1, true}, {2, true}, {1, false}} {
		taken := f.take(Audit)
		assert.Equal(t, want.rows, len(taken.GetRows()))
		assert.Equal(t, want.more, taken.GetMore())
	}
}

func TestATakeStopsAtItsRowLimit(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.fill(Counts, takeRows+1)
	taken := f.take(Counts)
	assert.Len(t, taken.GetRows(), takeRows)
	assert.True(t, taken.GetMore())
	assert.Len(t, f.take(Counts).GetRows(), 1)
}

func TestACommitWakesAWaitingReader(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.server.longPoll = time.Hour
	listening := f.server.queues[Matches].changed.Next()
	f.run(f.server.Run)
	<-listening
	// The row is never free, since a poll that saw it would end the wait below with nothing.
	var earlier int64
	require.NoError(t, f.db.Get(t.Context(), &earlier,
		`INSERT INTO outbox (topic, payload, leased_until) VALUES ($1, '', 'infinity') RETURNING id`, Matches))

	answer := make(chan *peerv1.TakeResponse, 1)
	f.run(func(ctx context.Context) error {
		taken, err := f.server.Take(ctx, &peerv1.TakeRequest{Topic: string(Matches), Acknowledged: []int64{earlier}})
		answer <- taken
		return err
	})
	f.waitFor(drained) // so the call has looked, and found nothing
	f.write(Matches, "news")
	assert.Equal(t, []string{"news"}, f.texts(<-answer))
}

func TestAWaitEndsEmptyWhenNothingIsWritten(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.server.longPoll = time.Millisecond
	assert.Empty(t, f.take(Matches).GetRows())
}

func TestTwoReadersShareTheRowsAndNeitherGetsTheOthers(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	const rows = 5 * takeRows
	f.fill(Matches, rows)

	var (
		mu      sync.Mutex
		applied = map[int64]bool{}
		both    sync.WaitGroup
	)
	both.Add(2)
	for range 2 {
		meet := sync.OnceFunc(func() { both.Done(); both.Wait() })
		f.run((&Reader{Client: f.dial(f.server), Topic: Matches, Log: zaptest.NewLogger(t),
			Apply: func(_ context.Context, batch *Batch) error {
				meet()
				mu.Lock()
				defer mu.Unlock()
				for _, row := range batch.Rows {
					assert.False(t, applied[row.GetId()], "row %d came twice", row.GetId())
					applied[row.GetId()] = true
				}
				return nil
			}}).Run)
	}
	f.waitFor(drained)
	mu.Lock()
	defer mu.Unlock()
	assert.Len(t, applied, rows)
}

func TestAReaderOutlastsFailuresOnBothSidesAndAcknowledgesOnlyWhatItApplied(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.write(Matches, "one")

	takes, applies := 0, 0
	f.run((&Reader{
		Topic: Matches,
		Log:   zaptest.NewLogger(t),
		Client: client(func(ctx context.Context, req *peerv1.TakeRequest) (*peerv1.TakeResponse, error) {
			if takes++; takes%2 == 1 {
				return nil, errLost
			}
			if len(req.GetAcknowledged()) > 0 {
				assert.Equal(t, 3, applies)
			}
			return f.server.Take(ctx, req)
		}),
		Apply: func(context.Context, *Batch) error {
			if applies++; applies < 3 {
				return errLost
			}
			return nil
		},
	}).Run)
	f.waitFor(drained)
}

func TestBulkLanesTakeTurnsAndEachKeepsItsOrder(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	for _, text := range []string{"a1", "a2", "a3", "b1", "b2"} {
		require.NoError(t, WriteBulk(t.Context(), f.db, text[:1], BulkDeliveries, wrapperspb.String(text)))
	}
	var order []string
	for range 5 {
		order = append(order, f.texts(f.take(BulkMatches))...)
	}
	assert.Equal(t, []string{"a1", "b1", "a2", "b2", "a3"}, order)
}

func TestSmallBulkRowsShareATurnAndCountUntilTheyAreTaken(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	const unit = BulkDeliveries / 5
	for _, text := range []string{"a2", "a2", "a2", "b1", "c1", "d4", "d9"} {
		require.NoError(t, WriteBulk(t.Context(), f.db, text[:1], unit*int(text[1]-'0'), wrapperspb.String(text)))
	}
	assert.Equal(t, []string{"a2", "a2"}, f.texts(f.take(BulkMatches)))
	backlog, err := Backlog(t.Context(), f.db, f.now)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"a": 2 * unit, "b": unit, "c": unit, "d": 13 * unit}, backlog)
	for _, want := range [][]string{{"b1", "c1"}, {"d4"}, {"a2"}, {"d9"}} {
		assert.Equal(t, want, f.texts(f.take(BulkMatches)))
	}
}
