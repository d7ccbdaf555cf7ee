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
		eventKeys, positions, numbers, expiresAt                        pq.Int64Array
		audiences, ids, types, subjects, occurredAt, revisions, sources pq.StringArray
		fingerprints, data                                              postgres.Packed
	)
	for _, e := range slices.SortedFunc(slices.Values(events), func(a, b *accepted) int { return a.compare(b.identity) }) {
		eventKeys = append(eventKeys, e.key)
		audiences = append(audiences, e.audience)
		ids = append(ids, e.id)
		types = append(types, e.sent.GetType())
		subjects = append(subjects, e.sent.GetSubject())
		occurredAt = append(occurredAt, e.occurredAt(now).Format(time.RFC3339Nano))
		positions = append(positions, e.position)
		revisions = append(revisions, e.sent.GetRevision())
		sources = append(sources, e.revision.GetSource())
		numbers = append(numbers, e.revision.GetNumber())
		expiresAt = append(expiresAt, e.expiresAt())
		fingerprints.Add(e.fingerprint[:])
		data.Add(e.sent.GetData())
	}
	_, err := db.Exec(ctx, `
		INSERT INTO events (key, audience, id, type, subject, occurred_at, accepted_at, feed_position,
			revision, source, revision_number, expires_at, fingerprint, data)
		SELECT key, audience, id, type, nullif(subject, ''), occurred_at, $1, feed_position,
			nullif(revision, ''), nullif(source, ''), nullif(revision_number, 0), nullif(expires_at, 0),
			substring($2::bytea FROM fingerprint_start FOR $3::int), substring($4::bytea FROM data_start FOR data_length)
		FROM unnest($5::bigint[], $6::text[], $7::text[], $8::text[], $9::text[], $10::timestamptz[], $11::int[], $12::int[], $13::int[],
				$14::bigint[], $15::text[], $16::text[], $17::bigint[], $18::bigint[])
			AS sent (key, audience, id, type, subject, occurred_at, fingerprint_start, data_start, data_length,
				feed_position, revision, source, revision_number, expires_at)`,
		now.Truncate(time.Microsecond), fingerprints.Bytes(), len(fingerprint{}), data.Bytes(),
		eventKeys, audiences, ids, types, subjects, occurredAt,
		pq.Int32Array(fingerprints.Starts), pq.Int32Array(data.Starts), pq.Int32Array(data.Lengths),
		positions, revisions, sources, numbers, expiresAt)
	if err != nil {
		return fmt.Errorf("insert %d events: %w", len(events), err)
	}
	return nil
}
