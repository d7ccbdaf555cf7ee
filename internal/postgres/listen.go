package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"
)

// NotifyOn is an SQL expression that wakes a channel's listeners when its transaction commits.
// It rides in another statement, which saves a round trip. channel is an expression too.
func NotifyOn(channel string) string {
	return `pg_notify(current_schema() || '_' || ` + channel + `, '')`
}

// Listen calls wake after each notification on the channel, and after a reconnection,
// until ctx ends. A notification can be lost, so the caller must also poll.
func (db *DB) Listen(ctx context.Context, channel string, wake func()) error {
	for {
		// pq reconnects by itself, unless Postgres goes away just as it is asked to listen.
		if err := db.listen(ctx, channel, wake); !IsOutage(err) {
			return err
		}
	}
}

func (db *DB) listen(ctx context.Context, channel string, wake func()) error {
	listener := pq.NewListener(db.url, 100*time.Millisecond, 2*time.Second, nil)
	stop := context.AfterFunc(ctx, func() { _ = listener.Close() })
	defer stop()

	err := listener.Listen(db.schema + "_" + channel)
	if err != nil {
		_ = listener.Close()
	}
	for range listener.Notify { // closed once the listener's goroutine has ended
		wake()
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("listen on %s: %w", channel, err)
	}
	return nil
}
