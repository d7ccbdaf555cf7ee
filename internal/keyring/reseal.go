package keyring

import (
	"bytes"
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

const resealStep = 500

// Column names sealed values. Its fields are SQL, and never a user's text.
type Column struct {
	Table string
	// Key is the primary key, of type KeyType.
	Key, KeyType string
	Sealed       string
	// Owner is an expression for what each value was sealed under.
	Owner string
}

// ResealStats counts what Reseal found under an older key, or under none of the ring's.
type ResealStats struct{ Resealed, Unreadable int }

// Reseal seals a column's values under the newest key. It is safe while the services
// run: a value that changes meanwhile is left alone, since they sealed it themselves.
func (r Ring) Reseal(ctx context.Context, db *postgres.DB, c Column, stats *ResealStats) error {
	for after := ""; ; {
		var rows []struct {
			Key, Owner string
			Sealed     []byte
		}
		err := db.Select(ctx, &rows, fmt.Sprintf(`
			SELECT t.%[2]s::text AS key, %[5]s AS owner, %[4]s AS sealed FROM %[1]s t
			WHERE t.%[2]s > $1::text::%[3]s AND %[4]s IS NOT NULL ORDER BY t.%[2]s LIMIT $2`, c.Table, c.Key, c.KeyType, c.Sealed, c.Owner), after, resealStep)
		if err != nil {
			return fmt.Errorf("read %s: %w", c.Table, err)
		}
		if len(rows) == 0 {
			return nil
		}
		var keys pq.StringArray
		var stale, fresh pq.ByteaArray
		for _, row := range rows {
			after = row.Key
			plain, err := r.Open(row.Sealed, row.Owner)
			if err != nil {
				stats.Unreadable++
			} else if !bytes.HasPrefix(row.Sealed, r.keys[0].tag[:]) {
				keys, stale, fresh = append(keys, row.Key), append(stale, row.Sealed), append(fresh, r.Seal(plain, row.Owner))
			}
		}
		changed, err := db.Exec(ctx, fmt.Sprintf(`
			UPDATE %[1]s t SET %[4]s = n.fresh FROM unnest($1::text[], $2::bytea[], $3::bytea[]) AS n (key, stale, fresh)
			WHERE t.%[2]s = n.key::%[3]s AND t.%[4]s = n.stale`, c.Table, c.Key, c.KeyType, c.Sealed), keys, stale, fresh)
		if err != nil {
			return fmt.Errorf("write %s: %w", c.Table, err)
		}
		stats.Resealed += int(changed)
	}
}
