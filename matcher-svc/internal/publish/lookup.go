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
