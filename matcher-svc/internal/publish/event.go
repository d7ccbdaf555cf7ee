package publish

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/matcher-svc/internal/index"
	"github.com/postrider-dev/postrider/matcher-svc/internal/revision"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const idPrefix = "evt"

// identity is what no two stored events share.
type identity struct{ audience, id string }

func (a identity) compare(b identity) int {
	return cmp.Or(strings.Compare(a.audience, b.audience), strings.Compare(a.id, b.id))
}

// fingerprint stands for the fields that were sent with an identity.
type fingerprint [sha256.Size]byte

// event is a valid event as it was sent. Trying a batch changes nothing that was sent, so it can be tried again.
type event struct {
	identity
	// randomID says that the id was made for this call, and so cannot be stored already.
	randomID     bool
	fingerprint  fingerprint
	sent         *postriderv1.PublishRequest
	schemaResult schemaResult
	// givenRevision is set for an event of Postrider's own, whose source is numbered elsewhere.
	givenRevision *peerv1.Revision
	traceParent   string
}

// newEvent gives the event a random id if id is empty.
func newEvent(req *postriderv1.PublishRequest, id string) *event {
	e := &event{identity: identity{audience: req.GetWorkspaceId(), id: id}, fingerprint: fingerprintOf(req), sent: req}
	if id == "" {
		e.id, e.randomID = ident.New(idPrefix), true
	}
	return e
}

func (e *event) forMatching() index.Event {
	return index.Event{Audience: e.audience, Type: e.sent.GetType(), Subject: e.sent.GetSubject(), Data: e.sent.GetData()}
}

// occurredAt is the time that was sent, or else the given one, as exactly as Postgres keeps it.
func (e *event) occurredAt(accepted time.Time) time.Time {
	if sent := e.sent.GetOccurredAt(); sent != nil {
		return sent.AsTime().Truncate(time.Microsecond)
	}
	return accepted.Truncate(time.Microsecond)
}

// expiresAt is in Unix microseconds, and zero for never. So a time at or before the epoch becomes the instant after it.
func (e *event) expiresAt() int64 {
	if sent := e.sent.GetExpiresAt(); sent != nil {
		return max(sent.AsTime().UnixMicro(), 1)
	}
	return 0
}

func (e *event) source() string { return revision.Source(e.audience, e.sent.GetSubject()) }

// deriveID returns the same id each time that a call is repeated with its Idempotency-Key.
func deriveID(idempotencyKey string, via route, position int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", via, position, idempotencyKey))
	return fmt.Sprintf("%s_%x", idPrefix, sum[:16])
}

// fingerprintOf hashes only the fields that were sent, each under its name, so
// that stored fingerprints stay right when the API gains a field.
func fingerprintOf(req *postriderv1.PublishRequest) (sum fingerprint) {
	hash := sha256.New()
	add := func(name string, value []byte) {
		hash.Write(binary.BigEndian.AppendUint32([]byte(name+":"), uint32(len(value))))
		hash.Write(value)
	}
	add("type", []byte(req.GetType()))
	add("data", req.GetData())
	if req.Subject != nil {
		add("subject", []byte(req.GetSubject()))
	}
	if req.OccurredAt != nil {
		add("occurred_at", req.GetOccurredAt().AsTime().AppendFormat(nil, time.RFC3339Nano))
	}
	if req.Revision != nil {
		add("revision", []byte(req.GetRevision()))
	}
	if req.ExpiresAt != nil {
		add("expires_at", req.GetExpiresAt().AsTime().AppendFormat(nil, time.RFC3339Nano))
	}
	return fingerprint(hash.Sum(sum[:0]))
}
