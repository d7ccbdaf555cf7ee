// Package relay publishes the rows that a company commits to the table postrider_outbox in its own database.
//
// A row is removed only after Postrider has accepted it, and its event id is fixed at insert, so publishing it again
// has no effect. That alone makes crashes and concurrent relays safe. The relays' lock only saves work.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lib/pq"
	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/internal/client"
)

const (
	// DefaultPoll leaves time to publish within 50 ms of a commit. A trigger with NOTIFY would save
	// the polls, but would make the company's commits queue on one lock, and fail its prepared transactions.
	DefaultPoll = 20 * time.Millisecond
	// stopTimeout is how long batches in flight may take once the relay is told to stop.
	stopTimeout = 5 * time.Second
	// A wait that an answer asks for is kept between these.
	shortestWait, longestWait = time.Second, 5 * time.Minute
	// One connection holds the lock, one reads and removes rows, and one measures the lag.
	connections = 3
)

// Config says what a relay reads, and where it publishes.
type Config struct {
	// PostgresURL is the company's database.
	PostgresURL string
	Client      *client.Client
	// Poll is how often an empty table is looked at.
	Poll time.Duration
}

type relay struct {
	Config
	table table
	log   *zap.Logger

	// unrecorded has the outcomes that the table does not show yet. Their rows are not read again.
	unrecorded []outcome
	// heldUntil has the audiences that got a 429.
	heldUntil map[string]time.Time
	// yielding has those that the next read leaves out.
	yielding []string

	published atomic.Int64
	ready     atomic.Bool
}

// Run publishes until ctx ends. It fails only at the start, if the URL or the table is not usable.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	defer env.Listener.Close()
	db, err := postgres.OpenForeign(cfg.PostgresURL, "postrider/relay")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	r := &relay{Config: cfg, table: table{db}, log: env.Log, heldUntil: map[string]time.Time{}}
	r.collectMetrics(env)

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { r.serveHealth(ctx, env.Listener) })
	if err := service.AwaitPostgres(ctx, env, r.checkTable); err != nil {
		return err
	}
	background.Go(func() { r.reportLag(ctx) })
	r.run(ctx)
	return nil
}

// checkTable tries each statement, so that a missing table, column or privilege shows before anything is published.
func (r *relay) checkTable(ctx context.Context) error {
	_, err := r.table.read(ctx, skip{})
	if err == nil {
		_, err = r.table.record(ctx, nil)
	}
	switch refusal := pq.As(err); {
	case errors.Is(err, pq.ErrSSLNotSupported):
		return fmt.Errorf("%w; if it is meant to have none, add sslmode=disable to the URL", err)
	case refusal == nil:
		return err
	case refusal.Code == "42P01", refusal.Code == "42703":
		return fmt.Errorf("%s; create the table with the SQL from 'postrider relay --print-schema'", refusal.Message)
	case refusal.Code == "42501":
		return fmt.Errorf("%s; the relay needs SELECT, UPDATE and DELETE on postrider_outbox", refusal.Message)
	default:
		return err
	}
}

func (r *relay) run(ctx context.Context) {
	working, cancel := loop.Outlive(ctx, stopTimeout)
	defer cancel()
	var pause time.Duration
	step := func(ctx context.Context) (err error) {
		if !loop.Sleep(ctx, pause) {
			return ctx.Err()
		}
		pause, err = r.poll(working, ctx.Done())
		if problem, answered := errors.AsType[*client.Problem](err); answered {
			pause = min(problem.RetryAfter, longestWait)
		}
		r.ready.Store(err == nil)
		return err
	}
	for ctx.Err() == nil {
		loop.Retry(ctx, r.log, "relay rows", step)
	}
}

// poll publishes what waits, unless another relay is doing so. It returns the pause before the next poll.
func (r *relay) poll(ctx context.Context, stopping <-chan struct{}) (pause time.Duration, err error) {
	started := time.Now()
	if err := r.record(ctx); err != nil {
		return 0, err
	}
	found, err := r.table.hasWaiting(ctx, r.skip(nil))
	// Looking is slow behind many held or dead rows, and must not take a whole core of the company's database.
	pause = max(r.Poll, min(2*time.Since(started), time.Second))
	if !found {
		r.yielding = nil
		return pause, err
	}
	lock, err := r.table.tryLock(ctx)
	if lock == nil {
		return pause, err
	}
	defer lock.release()
	return pause, cmp.Or(r.drain(ctx, stopping, lock), r.record(ctx))
}

// drain publishes page after page. While one is on its way, the last is removed and the next is read.
func (r *relay) drain(ctx context.Context, stopping <-chan struct{}, lock *lock) error {
	page, err := r.read(ctx, nil)
	for err == nil && len(page) > 0 {
		var (
			sent    result
			next    []*row
			sending sync.WaitGroup
		)
		sending.Go(func() { sent = publish(ctx, r.Client, page) })
		if err = r.record(ctx); err == nil {
			next, err = r.read(ctx, page)
		}
		sending.Wait()
		r.note(sent)
		if err = cmp.Or(sent.err, err); err != nil || isClosed(stopping) {
			break
		}
		r.ready.Store(true)
		// The next page was read before these holds, and its rows must not overtake those that were held.
		page = slices.DeleteFunc(next, func(later *row) bool { return sent.leftRowsOf(later.audience()) })
		if len(page) > 0 && !lock.renew(ctx) {
			break
		}
	}
	return err
}

func (r *relay) read(ctx context.Context, sending []*row) ([]*row, error) {
	s := r.skip(sending)
	r.yielding = nil
	return r.table.read(ctx, s)
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// skip leaves out the rows that are held, those with an outcome, and those being sent.
func (r *relay) skip(sending []*row) skip {
	now := time.Now()
	maps.DeleteFunc(r.heldUntil, func(_ string, until time.Time) bool { return until.Before(now) })
	s := skip{audiences: slices.AppendSeq(slices.Clone(r.yielding), maps.Keys(r.heldUntil))}
	for _, o := range r.unrecorded {
		s.seqs = append(s.seqs, o.seq)
	}
	for _, row := range sending {
		s.seqs = append(s.seqs, row.seq)
	}
	return s
}

func (r *relay) note(sent result) {
	r.unrecorded = append(r.unrecorded, sent.outcomes...)
	for _, o := range sent.outcomes {
		if o.reason == "" {
			r.published.Add(1)
		} else {
			r.log.Warn("a row is set aside", zap.Int64("seq", o.seq), zap.String("reason", o.reason))
		}
	}
	r.yielding = append(r.yielding, sent.yielding...)
	for audience, asked := range sent.held {
		wait := min(max(asked, shortestWait), longestWait)
		r.heldUntil[audience] = time.Now().Add(wait)
		r.log.Info("rows are held after a 429", zap.String("workspace_id", cmp.Or(audience, "(broadcasts)")), zap.Duration("wait_seconds", wait))
	}
}

func (r *relay) record(ctx context.Context) error {
	if len(r.unrecorded) == 0 {
		return nil
	}
	left, err := r.table.record(ctx, r.unrecorded)
	if err == nil {
		r.unrecorded = left
	}
	return err
}
