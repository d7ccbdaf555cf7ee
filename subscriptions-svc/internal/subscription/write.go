package subscription

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// save writes one record, new or locked, at a position from feed.Write.
func (r *Registry) save(ctx context.Context, s record, position int64) error {
	s.Position = position
	return r.store(ctx, []record{s})
}

// store writes records, new or locked, in one statement. They travel as JSON,
// since unnest cannot carry a list for each row.
func (r *Registry) store(ctx context.Context, records []record) error {
	type row struct {
		record

		FilterHex      string `json:"filter,omitempty"`
		CredentialsHex string `json:"sealed_credentials"`
	}
	rows := make([]row, len(records))
	for i, s := range records {
		rows[i] = row{s, bytea(s.Filter), bytea(s.SealedCredentials)}
	}
	encoded, err := json.Marshal(rows)
	if err != nil {
		return fmt.Errorf("encode subscriptions: %w", err)
	}
	_, err = r.db.Exec(ctx, `
		INSERT INTO subscriptions (id, workspace_id, test_mode, ordinal, position, generation, epoch, created_at,
			url, events, filter, name, slug, backfill_position, backfill_at, description, rate_limit, max_concurrency,
			signature, sealed_credentials, header_names, public_key, enabled, disabled_reason, pauses,
			filter_kind, filter_value, disabled_at, retired)
		SELECT id, workspace_id, test_mode, ordinal, position, generation, epoch, created_at,
			url, events, filter, name, slug, backfill_position, backfill_at, description, rate_limit, max_concurrency,
			signature, sealed_credentials, header_names, public_key, enabled, disabled_reason, coalesce(pauses, '{}'),
			filter_kind, filter_value, disabled_at, retired
		FROM json_populate_recordset(NULL::subscriptions, $1)
		ON CONFLICT (id) DO UPDATE SET
			ordinal = excluded.ordinal, position = excluded.position, generation = excluded.generation, epoch = excluded.epoch,
			created_at = excluded.created_at, removed_at = NULL,
			url = excluded.url, events = excluded.events, filter = excluded.filter, name = excluded.name, slug = excluded.slug,
			backfill_position = excluded.backfill_position, backfill_at = excluded.backfill_at,
			description = excluded.description, rate_limit = excluded.rate_limit, max_concurrency = excluded.max_concurrency,
			signature = excluded.signature, sealed_credentials = excluded.sealed_credentials,
			header_names = excluded.header_names, public_key = excluded.public_key,
			enabled = excluded.enabled, disabled_reason = excluded.disabled_reason, pauses = excluded.pauses,
			filter_kind = excluded.filter_kind, filter_value = excluded.filter_value,
			disabled_at = excluded.disabled_at, retired = excluded.retired`,
		string(encoded))
	if err != nil {
		return fmt.Errorf("store subscriptions: %w", err)
	}
	return nil
}

// bytea spells bytes as Postgres reads them, and none as empty text.
func bytea(b []byte) string {
	if len(b) == 0 {
		return ""
	}
	return `\x` + hex.EncodeToString(b)
}
