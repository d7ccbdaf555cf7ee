package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

// Record is a delivery as customers see it. A zero time or HTTP status means none.
type Record struct {
	delivery.Queued
	Generation int64           `db:"generation"`
	Status     delivery.Status `db:"status"`
	Attempts   int             `db:"attempts"`
	Replays    int             `db:"replays"`
	HTTPStatus int             `db:"http_status"`
	ErrorCode  string          `db:"error_code"`
	CreatedAt  time.Time       `db:"created_at"`
	StartedAt  time.Time       `db:"started_at"`
	FinishedAt time.Time       `db:"finished_at"`
	History    History         `db:"history"`
	Details    Details         `db:"error_details"`
	Responses  Details         `db:"responses"`
	Line       string          `db:"line"`
	EventID    string          `db:"event_id"`
	EventType  string          `db:"event_type"`
	Subject    string          `db:"subject"`
	Superseded bool            `db:"superseded"`
	Erased     bool            `db:"erased"`
	OverQuota  bool            `db:"over_quota"`
	OccurredAt time.Time       `db:"occurred_at"`
	ExpiresAt  time.Time       `db:"expires_at"`
}

// Facts returns what the record says of whether it may be sent.
func (r Record) Facts() delivery.Facts {
	return delivery.Facts{Generation: r.Generation, DueAt: r.DueAt, ExpiresAt: r.ExpiresAt, Superseded: r.Superseded, Erased: r.Erased}
}

// History is a delivery's finished attempts, oldest first.
type History []FinishedAttempt

// FinishedAttempt is an entry of a History.
type FinishedAttempt struct {
	Attempt       int       `json:"attempt"`
	StartedAt     time.Time `json:"started_at"`
	FinishedAt    time.Time `json:"finished_at"`
	NextAttemptAt time.Time `json:"next_attempt_at"`
	HTTPStatus    int       `json:"http_status"`
	ErrorCode     string    `json:"error_code"`
}

// Scan implements sql.Scanner.
func (h *History) Scan(column any) error {
	text, _ := column.([]byte)
	return json.Unmarshal(text, h)
}

// Details are texts about some of a delivery's attempts, oldest first. Those that the first release recorded have none.
type Details []struct {
	Attempt    int       `json:"attempt"`
	FinishedAt time.Time `json:"finished_at"`
	Detail     string    `json:"detail"`
}

// Scan implements sql.Scanner.
func (d *Details) Scan(column any) error {
	if text, ok := column.([]byte); ok {
		return json.Unmarshal(text, d)
	}
	return nil
}

// Of returns an attempt's text, or nil.
func (d Details) Of(a FinishedAttempt) *string {
	for _, entry := range slices.Backward(d) {
		if entry.Attempt == a.Attempt && entry.FinishedAt.Equal(a.FinishedAt) {
			return &entry.Detail
		}
	}
	return nil
}

// ErrorDetail explains one of the record's attempts, and is empty for a success.
func (r Record) ErrorDetail(a FinishedAttempt) string {
	if detail := r.Details.Of(a); detail != nil && a.ErrorCode != "" {
		return *detail
	}
	return delivery.GeneralDetail(a.ErrorCode, a.HTTPStatus)
}

// LastErrorDetail explains the record's ErrorCode, which is its last attempt's unless something else has stopped it since.
func (r Record) LastErrorDetail() string {
	if n := len(r.History); n > 0 && r.History[n-1].ErrorCode == r.ErrorCode {
		return r.ErrorDetail(r.History[n-1])
	}
	return delivery.GeneralDetail(r.ErrorCode, r.HTTPStatus)
}

// Query selects deliveries of one workspace and mode. Its other fields narrow it when they are set.
type Query struct {
	WorkspaceID      string
	TestMode         bool
	Key              int64
	Keys             []int64
	SubscriptionID   string
	Status           delivery.Status
	EventID          string
	EventIDOrSubject string
	// EventType is a type, or a family such as "order.*".
	EventType    string
	Subject      string
	Since, Until time.Time
	FailedSince  time.Time
	BeforeKey    int64
	AfterKey     int64
	OldestFirst  bool
	// Responses is how many of each delivery's latest kept answers to read, since they can be large.
	Responses int
	Limit     int
}

// List returns the deliveries that a query selects, newest first unless it says otherwise.
func (s Store) List(ctx context.Context, q Query) ([]Record, error) {
	from, args := q.selection(q.Responses)
	order := `key DESC`
	if q.OldestFirst {
		order = `key`
	}
	var records []Record
	err := s.Select(ctx, &records, `
		SELECT workspace_id, key, d.subscription_id, d.event_key, d.weight, or_zero(d.due_at) AS due_at, d.generation, d.status, d.attempts, d.replays, d.over_quota,
			d.http_status, d.error_code, d.created_at, or_zero(d.started_at) AS started_at, or_zero(d.finished_at) AS finished_at,
			array_to_json(d.history) AS history, array_to_json(d.error_details) AS error_details,
			array_to_json(d.responses[cardinality(d.responses) + 1 - $4:]) AS responses, d.line,
			e.event_id, e.event_type, e.occurred_at, e.subject, e.erased, `+superseded+` AS superseded, or_zero(e.expires_at) AS expires_at `+from+`
		ORDER BY `+order+` LIMIT $3`, args...)
	if err != nil {
		return nil, fmt.Errorf("list deliveries: %w", err)
	}
	return records, nil
}

// selection returns a query's FROM and WHERE clauses, and their arguments. The limit is $3, and $4 is for the caller's columns.
func (q Query) selection(fourth any) (clauses string, args []any) {
	var conditions []string
	args = []any{q.WorkspaceID, q.TestMode, q.Limit, fourth}
	where := func(applies bool, condition string, value any) {
		if applies {
			args = append(args, value)
			conditions = append(conditions, " AND "+strings.ReplaceAll(condition, "?", fmt.Sprintf("$%d", len(args))))
		}
	}
	source, indexed := statusSource(q.Status)
	where(q.Key != 0, `key = ?`, q.Key)
	where(q.Keys != nil, `key = ANY(?)`, pq.Int64Array(q.Keys))
	where(q.BeforeKey != 0, `key < ?`, q.BeforeKey)
	where(q.AfterKey != 0, `key > ?`, q.AfterKey)
	where(q.SubscriptionID != "", `d.subscription_id = ?`, q.SubscriptionID)
	where(q.Status != "", indexed+`d.status = ?`, q.Status)
	where(q.EventID != "", `e.event_id = ?`, q.EventID)
	where(q.EventIDOrSubject != "", `(e.event_id = ? OR e.subject <> '' AND e.subject = ?)`, q.EventIDOrSubject)
	family, isFamily := strings.CutSuffix(q.EventType, "*")
	where(isFamily, `starts_with(e.event_type, ?)`, family)
	where(!isFamily && q.EventType != "", `e.event_type = ?`, q.EventType)
	where(q.Subject != "", `e.subject <> '' AND e.subject = ?`, q.Subject)
	where(!q.Since.IsZero(), `d.created_at >= ?`, q.Since)
	where(!q.Since.IsZero(), `key >= ?`, q.Since.UnixMicro()) // keys never trail the clock, so this ends the scan
	where(!q.FailedSince.IsZero(), `coalesce(d.finished_at, d.started_at, d.created_at) >= ?`, q.FailedSince)
	where(!q.Until.IsZero(), `d.created_at < ?`, q.Until)
	return `
		FROM ` + source + `
		JOIN (SELECT key AS event_key, id AS event_id, type AS event_type, occurred_at, subject, source, revision, expires_at,
			data IS NULL AS uncopied, ` + hasEmptyData + ` AS erased FROM events) e ON e.event_key = d.event_key
		WHERE workspace_id = $1 AND d.test_mode = $2` + strings.Join(conditions, ""), args
}

// statusSource says where to look for a status, since no index covers the column itself.
func statusSource(status delivery.Status) (source, condition string) {
	switch status {
	case delivery.Pending:
		return `queue JOIN deliveries d USING (workspace_id, key)`, ``
	case delivery.Sending:
		return `(SELECT DISTINCT r.* FROM claims c, unnest(c.workspace_ids, c.keys) AS r (workspace_id, key)) claimed
			JOIN deliveries d USING (workspace_id, key)`, ``
	case delivery.Held, delivery.Failed, delivery.Cancelled:
		return `deliveries d`, `d.troubled AND `
	default:
		return `deliveries d`, ``
	}
}
