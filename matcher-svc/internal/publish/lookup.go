package publish

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// storedFingerprints finds the identities of a batch that are stored already.
func storedFingerprints(ctx context.Context, db *postgres.DB, batch []*call) (map[identity]fingerprint, error) {
	var audiences, ids pq.StringArray
	for _, c := range batch {
		for _, e := range c.events {
			if !e.randomID {
				audiences, ids = append(audiences, e.audience), append(ids, e.id)
			}
		}
	}
	stored := map[identity]fingerprint{}
	if len(ids) == 0 {
		return stored, nil
	}

	var rows []struct {
		Audience, ID string
		Fingerprint  []byte
	}
	// The LIMIT keeps this a probe of the index for each id, whatever the table's statistics say.
	err := db.Select(ctx, &rows, `
		SELECT found.* FROM unnest($1::text[], $2::text[]) AS sent (audience, id),
		LATERAL (SELECT audience, id, fingerprint FROM events WHERE audience = sent.audience AND id = sent.id LIMIT 1) AS found`,
		audiences, ids)
	if err != nil {
		return nil, fmt.Errorf("look up event ids: %w", err)
	}
	for _, row := range rows {
		stored[identity{row.Audience, row.ID}] = fingerprint(row.Fingerprint)
	}
	return stored, nil
}

// isStored reports whether this very batch has been committed: its first event is stored, under its time.
func isStored(ctx context.Context, db *postgres.DB, m *matched) (stored bool, err error) {
	first := m.events[0]
	err = db.Get(ctx, &stored, `SELECT EXISTS (SELECT FROM events WHERE audience = $1 AND id = $2 AND accepted_at = $3 AND fingerprint = $4)`,
		first.audience, first.id, m.at, first.fingerprint[:])
	if err != nil {
		return false, fmt.Errorf("look for a batch whose answer was lost: %w", err)
	}
	return stored, nil
}

// storedData returns the data of stored events by key.
func storedData(ctx context.Context, db *postgres.DB, keys []int64) (map[int64][]byte, error) {
	var rows []struct {
		Key  int64
		Data []byte
	}
	if err := db.Select(ctx, &rows, `SELECT key, data FROM events WHERE key = ANY($1)`, pq.Int64Array(keys)); err != nil {
		return nil, fmt.Errorf("read the data of %d events: %w", len(keys), err)
	}
	data := make(map[int64][]byte, len(rows))
	for _, row := range rows {
		data[row.Key] = row.Data
	}
	return data, nil
}
