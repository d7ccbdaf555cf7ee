// Package erasure owns the job that removes an erased workspace from a service's schema.
//
// subscriptions-svc gives an erasure to one service at a time. Each lists its steps, and a Runner takes them
// in order. A step commits together with its place, so any replica can go on with it after a crash.
package erasure

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/share"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// The services.
const (
	Matcher       = "matcher"
	Dispatcher    = "dispatcher"
	Subscriptions = "subscriptions"
	Audit         = "audit"
)

// Services returns them in the order in which they erase. Each is given nothing more of the workspace once those
// before it have finished, and the first two need the ids of its subscriptions. Stored erasures rely on this order.
func Services() []string { return []string{Matcher, Dispatcher, Subscriptions, Audit} }

// The statuses that the API shows.
const (
	StatusWaiting = "waiting"
	StatusErasing = "erasing"
	StatusDone    = "done"
)

const (
	// No erasure begins sooner than idlePoll after its request, so that poll delays none.
	idlePoll, busyPoll = 4 * time.Second, 250 * time.Millisecond
	// turnTime is how long one workspace's steps follow each other, before a rest and the next workspace.
	turnTime = 50 * time.Millisecond
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the table of jobs in a service's schema.
func Migrations() postgres.Migrations {
	return postgres.Migrations{Owner: "erasure", Files: migrations}
}

// Job is one service's part in erasing a workspace.
type Job struct {
	WorkspaceID string
	// Position is the erasure's in the change feed.
	Position    int64
	RequestedAt time.Time
	// Cursor belongs to the step in hand, and starts at zero.
	Cursor int64
	// Removed counts rows, over all steps.
	Removed int64

	Step     string
	Finished bool
}

// Coordinator is subscriptions-svc, which knows whose turn it is.
type Coordinator interface {
	ListErasureJobs(context.Context, *peerv1.ListErasureJobsRequest) (*peerv1.ListErasureJobsResponse, error)
	ReportErasure(context.Context, *peerv1.ReportErasureRequest) (*peerv1.ReportErasureResponse, error)
}

// Remote returns the Coordinator that calls subscriptions-svc.
func Remote(client peerv1.ErasureJobServiceClient) Coordinator { return remote{client} }

type remote struct {
	client peerv1.ErasureJobServiceClient
}

func (r remote) ListErasureJobs(ctx context.Context, req *peerv1.ListErasureJobsRequest) (*peerv1.ListErasureJobsResponse, error) {
	jobs, err := r.client.ListErasureJobs(ctx, req)
	if status.Code(err) == codes.Unimplemented { // an earlier release, which erases nothing
		return &peerv1.ListErasureJobsResponse{}, nil
	}
	return jobs, err
}

func (r remote) ReportErasure(ctx context.Context, req *peerv1.ReportErasureRequest) (*peerv1.ReportErasureResponse, error) {
	return r.client.ReportErasure(ctx, req)
}

// Runner does one service's part of every erasure. Each replica runs one.
type Runner struct {
	// Service is one of Services.
	Service     string
	Coordinator Coordinator
	// DB must be the one that the steps write to.
	DB    *postgres.DB
	Steps []Step
	Log   *zap.Logger
}

// Run gives the erased workspaces turns until ctx ends.
func (r Runner) Run(ctx context.Context) error {
	for {
		var pause time.Duration
		if !loop.Retry(ctx, r.Log, "erase workspaces", func(ctx context.Context) (err error) {
			pause, err = r.round(ctx)
			return err
		}) || !loop.Sleep(ctx, pause) {
			return nil
		}
	}
}

// round gives each workspace one turn, also if another's fails, and returns how long to wait for the next.
func (r Runner) round(ctx context.Context) (pause time.Duration, failed error) {
	listed, err := r.Coordinator.ListErasureJobs(ctx, &peerv1.ListErasureJobsRequest{Service: r.Service})
	if err != nil {
		return 0, fmt.Errorf("list erasures: %w", err)
	}
	if !listed.GetUnfinished() {
		return idlePoll, nil
	}
	pause = busyPoll
	for _, next := range listed.GetJobs() {
		started := time.Now()
		result, err := r.turn(ctx, &Job{WorkspaceID: next.GetWorkspaceId(), Position: next.GetPosition(), RequestedAt: next.GetRequestedAt().AsTime()})
		if err != nil {
			failed = fmt.Errorf("erase %s: %w", next.GetWorkspaceId(), err)
			continue
		}
		if result != Waiting {
			pause = 0
		}
		// A turn that took long was waiting, and need not make up for that.
		if !share.Rest(ctx, time.Now().Add(-min(time.Since(started), 4*turnTime))) {
			return 0, ctx.Err()
		}
	}
	return pause, failed
}

// turn takes steps until one must wait or the time is up, and then reports the progress.
func (r Runner) turn(ctx context.Context, job *Job) (result Result, err error) {
	if _, err := r.DB.Exec(ctx, `INSERT INTO erasure_jobs (position) SELECT $1 WHERE NOT EXISTS (SELECT FROM erasure_jobs WHERE position = $1) ON CONFLICT DO NOTHING`, job.Position); err != nil {
		return Waiting, fmt.Errorf("store the job: %w", err)
	}
	for started := time.Now(); result != Waiting && !job.Finished && time.Since(started) < turnTime; {
		err := r.DB.InTx(ctx, func(ctx context.Context) (err error) {
			result, err = r.step(ctx, job)
			return err
		})
		if err != nil {
			return Waiting, err
		}
	}
	_, err = r.Coordinator.ReportErasure(ctx, &peerv1.ReportErasureRequest{Service: r.Service, Position: job.Position, Removed: job.Removed, Done: job.Finished})
	if err != nil {
		return Waiting, fmt.Errorf("report the progress: %w", err)
	}
	return result, nil
}

// step moves the job on once, under the lock on its row.
func (r Runner) step(ctx context.Context, job *Job) (Result, error) {
	err := r.DB.Get(ctx, job, `SELECT step, cursor, removed, finished FROM erasure_jobs WHERE position = $1 FOR UPDATE SKIP LOCKED`, job.Position)
	switch {
	case errors.Is(err, sql.ErrNoRows): // another replica is taking a step
		return Waiting, nil
	case err != nil:
		return Waiting, fmt.Errorf("take the job: %w", err)
	case job.Finished:
		return Done, nil
	}
	at := slices.IndexFunc(r.Steps, func(step Step) bool { return step.Name == job.Step })
	if at < 0 { // a new job, or a step of another release
		at, job.Step, job.Cursor = 0, r.Steps[0].Name, 0
	}
	result, err := r.Steps[at].Run(ctx, job)
	if err != nil {
		return Waiting, fmt.Errorf("%s: %w", job.Step, err)
	}
	if job.Finished = result == Done && at == len(r.Steps)-1; result == Done && !job.Finished {
		job.Step, job.Cursor = r.Steps[at+1].Name, 0
	}
	_, err = r.DB.Exec(ctx, `UPDATE erasure_jobs SET step = @step, cursor = @cursor, removed = @removed, finished = @finished WHERE position = @position`,
		postgres.Args{"position": job.Position, "step": job.Step, "cursor": job.Cursor, "removed": job.Removed, "finished": job.Finished})
	if err != nil {
		return Waiting, fmt.Errorf("save the job: %w", err)
	}
	return result, nil
}
