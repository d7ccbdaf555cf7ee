// Package delivery owns the types of deliveries and the rules, which do no I/O: whether one may be
// sent (Decide), what follows an attempt (NextState), and when a breaker opens (Health).
package delivery

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/internal/ident"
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

// The error codes of a failed attempt, as customers see them.
const (
	CodeHTTP              = "http"
	CodeDNS               = "dns"
	CodeTLS               = "tls"
	CodeTimeout           = "timeout"
	CodeTransport         = "transport"
	CodeDestinationDenied = "destination_denied"
	CodeAuth              = "auth"
	// CodeRejected is a refusal by a queue or a bucket, other than for its credentials or the size.
	CodeRejected = "rejected"
)

// Error codes that no receiver causes.
const (
	CodeCancelledByUser     = "cancelled_by_user"
	CodeEncryption          = "encryption"
	CodeEventErased         = "event_erased"
	CodeSubscriptionChanged = "subscription_changed"
	CodeSubscriptionRemoved = "subscription_removed"
	CodeQuotaExceeded       = "quota_exceeded"
	CodeSourceChanged       = "source_changed"
	CodeSourceExpired       = "source_expired"
	CodeTestMode            = "test_mode"
	CodeTooOld              = "too_old"
	CodeTooLarge            = "too_large"
)

const (
	// StartWithin is how soon after getting its slot an attempt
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

// Identity returns r, and so the Ref of whatever embeds one.
func (r Ref) Identity() Ref { return r }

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
	// Uncopied means that only the matcher stores Data. It is copied before a delivery waits or fails.
	Uncopied bool `db:"uncopied"`
	// Erased means that the operator has removed Data and Subject for good.
	Erased bool `db:"erased"`
}

// Free reports whether the event is Postrider's own, and so does not count against the daily quota.
func (e *Event) Free() bool { return e.Type == ident.TestEventType || ident.IsIncidentEvent(e.Type) }

// Expiring reports whether the event can cease to be current.
func (e *Event) Expiring() bool { return e.Revision != 0 || !e.ExpiresAt.IsZero() }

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

// LatencyBucket rounds a duration up to one of four steps per doubling, in
// milliseconds. Coarse steps keep the metrics small however many deliveries there are.
func LatencyBucket(d time.Duration) int {
	milliseconds := max(1, float64(d)/float64(time.Millisecond))
	return int(math.Ceil(math.Exp2(math.Ceil(4*math.Log2(milliseconds)) / 4)))
}
