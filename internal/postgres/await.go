package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/loop"
)

// The pause between two looks at the locks doubles from the first to the longest.
const firstLockPause, longestLockPause = time.Millisecond, 100 * time.Millisecond

// AwaitHolders returns once the other transactions that hold certain locks at the call have ended. It asks
// for no lock, so it holds up nobody. The condition is on a row of pg_locks, and may use args.
func (db *DB) AwaitHolders(ctx context.Context, condition string, args Args) error {
	// The first look is at all holders, and each later one at those that were left.
	var holders pq.StringArray
	for pause := firstLockPause; ; pause = min(2*pause, longestLockPause) {
		args["holders"] = holders
		err := db.Get(ctx, &holders, `
			SELECT ARRAY(
				SELECT virtualtransaction FROM pg_locks
				WHERE granted AND pid <> pg_backend_pid() AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
					AND `+condition+` AND (@holders::text[] IS NULL OR virtualtransaction = ANY (@holders)))`, args)
		if err != nil {
			return fmt.Errorf("look for transactions in flight: %w", err)
		}
		if len(holders) == 0 || !loop.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// AwaitWriters returns once the other transactions that are writing to a table have ended. A statement locks
// its table before it takes its snapshot, so every later write sees all that had committed before the call.
func (db *DB) AwaitWriters(ctx context.Context, table string) error {
	return db.AwaitHolders(ctx, `relation = @table::regclass AND mode = 'RowExclusiveLock'`, Args{"table": table})
}
