package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os/exec"
	"syscall"
	"time"

	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const (
	companyDatabase = "company"
	// companyConnections is the pool that the publishers share, as an application's threads do.
	companyConnections = 8
	// idleGap is the least pause between lone rows. It varies, so that they fall anywhere between two polls.
	idleGap = 30 * time.Millisecond
)

// outbox is a company's table, in a database beside Postrider's, and the relay that publishes from it.
type outbox struct {
	db    *sql.DB
	relay *exec.Cmd
}

// startOutbox starts the harness's outbox unless it has one. It lasts as long as the harness.
func (h *harness) startOutbox(ctx context.Context) error {
	if h.outbox != nil {
		return nil
	}
	schema, err := stack.Command(h.Binary, nil, "relay", "--print-schema").Output()
	if err != nil {
		return fmt.Errorf("%w: %w", errOlderBuild, err)
	}
	publisher, err := h.operator.CreatePublisherKey(ctx, &postriderv1.CreatePublisherKeyRequest{})
	if err != nil {
		return err
	}
	if _, err := h.postgres.ExecContext(ctx, "CREATE DATABASE "+companyDatabase); err != nil {
		return err
	}
	address, err := url.Parse(h.deployment.postgresURL)
	if err != nil {
		return err
	}
	address.Path = "/" + companyDatabase
	db, err := postgres.OpenForeign(address.String(), "bench")
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(companyConnections)
	db.SetMaxIdleConns(companyConnections)

	relay := stack.Command(h.Binary, []string{
		"POSTRIDER_URL=" + h.deployment.url, "POSTRIDER_KEY=" + publisher.GetKey(), "POSTRIDER_RELAY_POSTGRES_URL=" + address.String(), "POSTRIDER_LOG_LEVEL=warn",
	}, "relay")
	relay.Stderr = h.Progress
	if _, err = db.ExecContext(ctx, string(schema)); err == nil {
		err = relay.Start()
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	h.outbox = &outbox{db: db, relay: relay}
	return nil
}

func (o *outbox) stop() error {
	_ = o.relay.Process.Signal(syscall.SIGTERM) // if it has ended, Wait says how
	return errors.Join(o.relay.Wait(), o.db.Close())
}

// inserter returns what commits a request's worth of events as rows, in one transaction.
func (o *outbox) inserter(workspaceID string, r renderer) func(ctx context.Context, first int) error {
	return func(ctx context.Context, first int) error {
		lines := make([]byte, 0, r.batch*(r.eventBytes+1))
		for number := first; number < first+r.batch; number++ {
			lines = append(r.appendData(lines, number), '\n')
		}
		_, err := o.db.ExecContext(ctx, `INSERT INTO postrider_outbox (workspace_id, type, data) SELECT $1, $2, unnest(string_to_array($3, E'\n'))`,
			workspaceID, eventType, string(lines[:len(lines)-1]))
		return err
	}
}

// measureRelayLatency times lone rows from before their INSERT until the receiver has them, which is longer than from commit to publish.
func (h *harness) measureRelayLatency(ctx context.Context) ([]Figure, error) {
	w := relayed
	w.batch = 1
	c, err := h.subscribeHealthy(ctx, w)
	if errors.Is(err, errOlderBuild) {
		return nil, nil // the rate says so
	} else if err != nil {
		return nil, err
	}
	if _, err := c.timeOne(ctx); err != nil { // this one waits for the relay to start
		return nil, err
	}
	var latencies []time.Duration
	for end := time.Now().Add(h.Duration); len(latencies) == 0 || time.Now().Before(end); {
		if err := sleepUntil(ctx, time.Now().Add(idleGap+rand.N(idleGap))); err != nil {
			return nil, err
		}
		latency, err := c.timeOne(ctx)
		if err != nil {
			return nil, err
		}
		latencies = append(latencies, latency)
	}
	const name = "a lone row, from INSERT to receipt"
	return []Figure{inMilliseconds(name+", p50", percentile(latencies, 50)), inMilliseconds(name+", p99", percentile(latencies, 99)).atMost(50)}, nil
}
