package erasure

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest"

	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/storetest"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// coordinator lists the same jobs whatever is reported, as a replica that has stalled would see them.
type coordinator struct {
	jobs    []*peerv1.ErasureJob
	reports map[int64]*peerv1.ReportErasureRequest
}

func (c *coordinator) ListErasureJobs(context.Context, *peerv1.ListErasureJobsRequest) (*peerv1.ListErasureJobsResponse, error) {
	return &peerv1.ListErasureJobsResponse{Jobs: c.jobs, Unfinished: true}, nil
}

func (c *coordinator) ReportErasure(_ context.Context, req *peerv1.ReportErasureRequest) (*peerv1.ReportErasureResponse, error) {
	c.reports[req.GetPosition()] = req
	return &peerv1.ReportErasureResponse{}, nil
}

type fixture struct {
	Runner
	coordinator

	t *testing.T
}

// newFixture erases the workspaces from a table of things, at the positions 1, 2 and so on.
func newFixture(t *testing.T, workspaceIDs ...string) *fixture {
	t.Helper()
	db, err := postgres.Open(storetest.PostgresURL(t), "service")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), Migrations()))
	f := &fixture{t: t, coordinator: coordinator{reports: map[int64]*peerv1.ReportErasureRequest{}}}
	f.Runner = Runner{Coordinator: &f.coordinator, DB: db, Steps: []Step{DeleteByKey(db, "things", "owner")}, Log: zaptest.NewLogger(t)}
	for i, id := range workspaceIDs {
		f.jobs = append(f.jobs, &peerv1.ErasureJob{WorkspaceId: id, Position: int64(i + 1)})
	}
	_, err = db.Exec(t.Context(), `CREATE TABLE things (owner text COLLATE "C", key bigint, PRIMARY KEY (owner, key))`)
	require.NoError(t, err)
	return f
}

func (f *fixture) add(owner string, count int) {
	f.t.Helper()
	_, err := f.DB.Exec(f.t.Context(), `INSERT INTO things SELECT $1, generate_series(1, $2)`, owner, count)
	require.NoError(f.t, err)
}

func (f *fixture) count(owner string) (n int) {
	f.t.Helper()
	require.NoError(f.t, f.DB.Get(f.t.Context(), &n, `SELECT count(*) FROM things WHERE owner = $1`, owner))
	return n
}

func (f *fixture) rounds(n int) {
	f.t.Helper()
	for range n {
		_, err := f.round(f.t.Context())
		require.NoError(f.t, err)
	}
}

func TestAFinishedJobLeavesTheNextOwnerOfItsIDAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "acme")
	f.add("acme", 2*StepRows+1)
	f.add("acme2", 3)
	f.rounds(4)
	assert.True(t, f.reports[1].GetDone())
	assert.EqualValues(t, 2*StepRows+1, f.reports[1].GetRemoved())

	f.add("acme", 5)
	f.rounds(1)
	assert.Equal(t, []int{5, 3}, []int{f.count("acme"), f.count("acme2")})
}

func TestARowThatIsLockedIsWaitedForAndHoldsUpNoOtherWorkspace(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "locked", "free")
	f.add("locked", 3)
	f.add("free", 3)
	require.NoError(t, f.DB.InTx(t.Context(), func(tx context.Context) error {
		_, err := f.DB.Exec(tx, `SELECT FROM things WHERE owner = 'locked' AND key = 1 FOR UPDATE`)
		f.rounds(2)
		return err
	}))
	assert.Equal(t, []bool{false, true}, []bool{f.reports[1].GetDone(), f.reports[2].GetDone()})

	f.rounds(2)
	assert.True(t, f.reports[1].GetDone())
	assert.Zero(t, f.count("locked"))
}

func TestAJobThatFailsOrNeverEndsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "failing", "endless", "small")
	failure := errors.New("a fault")
	f.Steps = []Step{{Name: "step", Run: func(_ context.Context, job *Job) (Result, error) {
		if job.WorkspaceID == "failing" {
			return Done, failure
		}
		return map[string]Result{"endless": More, "small": Done}[job.WorkspaceID], nil
	}}}
	_, err := f.round(t.Context())
	require.ErrorIs(t, err, failure)
	assert.Equal(t, []bool{false, false, true}, []bool{f.reports[1].GetDone(), f.reports[2].GetDone(), f.reports[3].GetDone()})
}

func TestARowThatIsBeingWrittenIsErasedToo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "acme")
	f.Steps = append([]Step{AwaitWriters(f.DB, "things")}, f.Steps...)
	ended := make(chan error, 1)
	require.NoError(t, f.DB.InTx(t.Context(), func(tx context.Context) error {
		_, err := f.DB.Exec(tx, `INSERT INTO things VALUES ('acme', 1)`)
		go func() {
			_, err := f.round(t.Context())
			ended <- err
		}()
		for waiting := false; !waiting && len(ended) == 0 && err == nil; {
			err = f.DB.Get(t.Context(), &waiting, `
				SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '%pg_locks%' AND pid <> pg_backend_pid() AND state <> 'active')`)
		}
		return err
	}))
	require.NoError(t, <-ended)
	f.rounds(3)
	assert.True(t, f.reports[1].GetDone())
	assert.Zero(t, f.count("acme"))
}
