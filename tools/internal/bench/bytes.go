package bench

import (
	"context"
	"fmt"
	"time"
)

const (
	maxDiskKB = 2.6
	maxWALKB  = 4
	// vacuumRounds is the number of parts in which the events are published, each followed by a VACUUM.
	vacuumRounds = 10
	// Postgres counts as quiet once it writes less than quietWALBytes in quietPeriod.
	quietWALBytes = 8 << 10
	quietPeriod   = time.Second
)

// storage is a reading of Postgres's size and of its position in the WAL, in bytes.
type storage struct{ disk, wal int64 }

// measureBytes reports what one delivered event, with one subscription, adds to Postgres.
//
// Disk is the growth of pg_database_size: tables, indexes, TOAST and the free space in them, but
// not the WAL. WAL is the advance of the insert position. Both readings are taken after every
// event has arrived and is in the metrics, a VACUUM has run, and the writing has stopped.
//
// Vacuum is inside the window. A plain VACUUM follows each tenth of the events, so that queues
// reuse their space as in a long run, whenever autovacuum happens to come. Its WAL is counted.
// An unmeasured round comes first, and brings the queues to their working size.
//
// No checkpoint is inside the window, unless it outlasts checkpoint_timeout or fills max_wal_size:
// one is forced before the unmeasured round. So the WAL has almost no full-page images.
func (h *harness) measureBytes(ctx context.Context) ([]Figure, error) {
	var figures []Figure
	for _, w := range []workload{single, batch} {
		fmt.Fprintln(h.Progress, " ", w.description)
		growth, events, err := h.storageGrowth(ctx, w)
		if err != nil {
			return nil, err
		}
		figures = append(figures,
			inKilobytes("disk for a delivered event: "+w.description, float64(growth.disk)/float64(events)).atMost(maxDiskKB),
			inKilobytes("WAL for a delivered event: "+w.description, float64(growth.wal)/float64(events)).atMost(maxWALKB),
		)
	}
	return figures, nil
}

// storageGrowth also returns the number of events, which is Events rounded up to whole rounds and batches.
func (h *harness) storageGrowth(ctx context.Context, w workload) (growth storage, events int, err error) {
	c, err := h.subscribeHealthy(ctx, w)
	if err != nil {
		return storage{}, 0, err
	}
	if _, err := h.postgres.ExecContext(ctx, "CHECKPOINT"); err != nil {
		return storage{}, 0, fmt.Errorf("checkpoint: %w", err)
	}
	before, err := h.storageAfterRounds(ctx, c, 1)
	if err != nil {
		return storage{}, 0, err
	}
	unmeasured := c.tracker.read().received
	after, err := h.storageAfterRounds(ctx, c, vacuumRounds)
	return storage{disk: after.disk - before.disk, wal: after.wal - before.wal}, c.tracker.read().received - unmeasured, err
}

func (h *harness) storageAfterRounds(ctx context.Context, c *customer, rounds int) (storage, error) {
	for range rounds {
		if err := c.deliver(ctx, (h.Events+vacuumRounds-1)/vacuumRounds); err != nil {
			return storage{}, err
		}
		if _, err := h.postgres.ExecContext(ctx, "VACUUM"); err != nil {
			return storage{}, fmt.Errorf("vacuum: %w", err)
		}
	}
	return h.storageWhenQuiet(ctx)
}

// storageWhenQuiet waits for the writes that no route shows, such as the deletion of outbox rows.
func (h *harness) storageWhenQuiet(ctx context.Context) (storage, error) {
	const query = `SELECT pg_database_size(current_database()), (pg_current_wal_insert_lsn() - '0/0')::bigint`
	var previous, current storage
	for started := time.Now(); time.Since(started) < stallTimeout; previous = current {
		if err := h.postgres.QueryRowContext(ctx, query).Scan(&current.disk, &current.wal); err != nil {
			return storage{}, fmt.Errorf("read the database's size: %w", err)
		}
		if current.wal-previous.wal < quietWALBytes {
			return current, nil
		}
		if err := sleepUntil(ctx, time.Now().Add(quietPeriod)); err != nil {
			return storage{}, err
		}
	}
	return storage{}, fmt.Errorf("the database is still being written %s after the last delivery", stallTimeout)
}
