// Package inbox owns reading the other services' outboxes so that each row
// takes effect exactly once: its receipt commits together with its effect.
package inbox

import (
	"context"
	"embed"
	"fmt"
	"time"

	"github.com/lib/pq"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the package's table.
func Migrations() postgres.Migrations { return postgres.Migrations{Owner: "inbox", Files: migrations} }

// Inbox keeps the receipts of the sources that it follows.
type Inbox struct {
	db      *postgres.DB
	now     func() time.Time
	log     *zap.Logger
	sources []string
}

// New returns an inbox that follows nothing yet.
func New(db *postgres.DB, now func() time.Time, log *zap.Logger) *Inbox {
	return &Inbox{db: db, now: now, log: log}
}

// Follow returns a component that reads one topic of a peer, and passes the
// items of rows not seen before to apply, inside a transaction. Make every call
// to Follow before the first to Prune.
func Follow[Item any](
	in *Inbox, peer string, conn grpc.ClientConnInterface, topic outbox.Topic,
	decode func(payload []byte) ([]Item, error), apply func(context.Context, []Item) error,
) func(context.Context) error {
	source := peer + "/" + string(topic)
	in.sources = append(in.sources, source)
	applyOnce := once(in, source, decode, apply)
	reader := &outbox.Reader{
		Client: peerv1.NewOutboxServiceClient(conn),
		Topic:  topic,
		Apply:  func(ctx context.Context, batch *outbox.Batch) error { return applyOnce(ctx, batch.Rows) },
		Log:    in.log.With(zap.String("peer", peer)),
	}
	return reader.Run
}

func once[Item any](
	in *Inbox, source string, decode func([]byte) ([]Item, error), apply func(context.Context, []Item) error,
) func(context.Context, []*peerv1.OutboxRow) error {
	return func(ctx context.Context, rows []*peerv1.OutboxRow) error {
		return in.db.InTx(ctx, func(ctx context.Context) error {
			fresh, err := in.receive(ctx, source, rows)
			if err != nil {
				return err
			}
			var items []Item
			for _, row := range fresh {
				decoded, err := decode(row.GetPayload())
				if err != nil {
					// It would fail for ever, and hold back every row behind it.
					in.log.Error("dropped an unreadable outbox row", zap.String("source", source), zap.Int64("row", row.GetId()), zap.Error(err))
					continue
				}
				items = append(items, decoded...)
			}
			if len(items) == 0 {
				return nil
			}
			return apply(ctx, items)
		})
	}
}

// receive writes receipts, and returns the rows that had none. A replica that
// holds the same rows waits here, in the same order, until this one has committed.
func (in *Inbox) receive(ctx context.Context, source string, rows []*peerv1.OutboxRow) ([]*peerv1.OutboxRow, error) {
	var ids, freshIDs []int64
	byID := make(map[int64]*peerv1.OutboxRow, len(rows))
	for _, row := range rows {
		ids = append(ids, row.GetId())
		byID[row.GetId()] = row
	}
	err := in.db.Select(ctx, &freshIDs, `
		INSERT INTO receipts (source, row_id, applied_at)
		SELECT $1, id, $3 FROM unnest($2::bigint[]) AS id ORDER BY id
		ON CONFLICT DO NOTHING
		RETURNING row_id`,
		source, pq.Array(ids), in.now())
	if err != nil {
		return nil, fmt.Errorf("write receipts: %w", err)
	}
	fresh := make([]*peerv1.OutboxRow, len(freshIDs))
	for i, id := range freshIDs {
		fresh[i] = byID[id]
	}
	return fresh, nil
}

const receiptLife = 3 * time.Hour

// Prune removes old receipts in small steps.
//
// Age alone is not enough: a row whose acknowledgement was lost at the start of
// a long outage comes again at its end. So a receipt goes only if its source was
// still being read an hour after it, which is long enough for that to have happened.
func (in *Inbox) Prune(ctx context.Context) error {
	for _, source := range in.sources {
		err := in.db.DeleteInSteps(ctx, `
			DELETE FROM receipts WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM receipts
				WHERE source = $1 AND applied_at < (
					SELECT max(applied_at) - interval '1 hour' FROM receipts WHERE source = $1 AND applied_at < $2)
				ORDER BY applied_at LIMIT $3 FOR UPDATE SKIP LOCKED))`,
			source, in.now().Add(-receiptLife))
		if err != nil {
			return fmt.Errorf("prune the receipts of %s: %w", source, err)
		}
	}
	return nil
}
