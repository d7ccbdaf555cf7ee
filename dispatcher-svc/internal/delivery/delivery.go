// Package delivery owns the vocabulary of deliveries, and the pure rules for what becomes of one.
package delivery

import (
	"strconv"
	"strings"
	"time"
)

// Status is where a delivery stands.
type Status string

// The statuses. The last three are finished, though a failed delivery can be replayed.
const (
	Pending   Status = "pending"
	Sending   Status = "sending"
	Held      Status = "held"
	Delivered Status = "delivered"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Error codes that no receiver causes. Package send has those of an attempt.
const (
	CodeEncryption          = "encryption"
	CodeSubscriptionChanged = "subscription_changed"
	CodeSubscriptionRemoved = "subscription_removed"
	CodeQuotaExceeded       = "quota_exceeded"
	CodeSourceChanged       = "source_changed"
	CodeSourceExpired       = "source_expired"
	CodeTestMode            = "test_mode"
	CodeTooOld              = "too_old"
)

const (
	// StartWithin is how soon after reading its subscription's settings an attempt
	// must start. A worker that stalls for longer gives the delivery back.
	StartWithin = 5 * time.Second
	// RecordWithin is how long after an attempt's deadline its result is waited for.
	RecordWithin = 15 * time.Second
)

// Ref identifies a delivery.
type Ref struct {
	WorkspaceID string `db:"workspace_id"`
	// Key is unique among all deliveries, and rises in match order.
	Key int64 `db:"key"`
}

// Queued is a pending delivery, as much of it as scheduling needs.
type Queued struct {
	Ref
	SubscriptionID string    `db:"subscription_id"`
	EventKey       int64     `db:"event_key"`
	Weight         int       `db:"weight"`
	DueAt          time.Time `db:"due_at"`
}

// Event is what a delivery carries. It is shared, and read-only.
type Event struct {
	Key  int64  `db:"key"`
	ID   string `db:"id"`
	Type string `db:"type"`
	// Audience is a workspace id, or empty for a broadcast.
	Audience   string    `db:"audience"`
	Subject    string    `db:"subject"`
	OccurredAt time.Time `db:"occurred_at"`
	Data       []byte    `db:"data"`
	// Source and Revision are set if a later revision can supersede the event.
	Source   string `db:"source"`
	Revision int64  `db:"revision"`
	// ExpiresAt is zero for never.
	ExpiresAt time.Time `db:"expires_at"`
	// TraceParent is set if its publishing was traced.
	TraceParent string `db:"trace_parent"`
}

// Expiring reports whether the event can cease to be current.
func (e *Event) Expiring() bool { return e.Revision != 0 || !e.ExpiresAt.IsZero() }

// Expired reports whether the event's own time has run out.
func (e *Event) Expired(now time.Time) bool { return !e.ExpiresAt.IsZero() && !e.ExpiresAt.After(now) }

// Weight is how many sending slots the event takes, so that slots bound memory as well as sockets.
func (e *Event) Weight() int { return 1 + len(e.Data)/(64<<10) }

const idPrefix = "dlv_"

// ID returns the public id of the delivery with this key.
func ID(key int64) string { return idPrefix + strconv.FormatInt(key, 36) }

// ParseID is the inverse of ID.
func ParseID(id string) (key int64, ok bool) {
	key, err := strconv.ParseInt(strings.TrimPrefix(id, idPrefix), 36, 64)
	return key, err == nil && ID(key) == id
}
