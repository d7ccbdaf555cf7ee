package publish

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// insertEvents stores the events in one statement. It goes in order of identity,
// so that two replicas with some of the same ids cannot deadlock.
func insertEvents(ctx context.Context, db *postgres.DB, events []*accepted, now time.Time) error {
	var (
		eventKeys                                   pq.Int64Array
		audiences, ids, types, subjects, occurredAt pq.StringArray
		fingerprints, data                          postgres.Packed
	)
	for _, e := range slices.SortedFunc(slices.Values(events), func(a, b *accepted) int { return a.compare(b.identity) }) {
		eventKeys = append(eventKeys, e.key)
		audiences = append(audiences, e.audience)
		ids = append(ids, e.id)
		types = append(types, e.sent.GetType())
		subjects = append(subjects, e.sent.GetSubject())
		occurredAt = append(occurredAt, e.occurredAt(now).Format(time.RFC3339Nano))
		fingerprints.Add(e.fingerprint[:])
		data.Add(e.sent.GetData())
	}
	_, err := db.Exec(ctx, `
		INSERT INTO events (key, audience, id, type, subject, occurred_at, accepted_at, fingerprint, data)
		SELECT key, audience, id, type, nullif(subject, ''), occurred_at, $1,
			substring($2::bytea FROM fingerprint_start FOR $3::int), substring($4::bytea FROM data_start FOR data_length)
		FROM unnest($5::bigint[], $6::text[], $7::text[], $8::text[], $9::text[], $10::timestamptz[], $11::int[], $12::int[], $13::int[])
			AS sent (key, audience, id, type, subject, occurred_at, fingerprint_start, data_start, data_length)`,
		now.Truncate(time.Microsecond), fingerprints.Bytes(), len(fingerprint{}), data.Bytes(),
		eventKeys, audiences, ids, types, subjects, occurredAt,
		pq.Int32Array(fingerprints.Starts), pq.Int32Array(data.Starts), pq.Int32Array(data.Lengths))
	if err != nil {
		return fmt.Errorf("insert %d events: %w", len(events), err)
	}
	return nil
}
