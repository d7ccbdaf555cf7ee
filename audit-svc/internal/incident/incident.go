// Package incident owns the spells in which a receiver is failing, and telling
// its workspace of them. The dispatcher decides when one opens and resolves.
package incident

import (
	"context"
	"embed"
	"fmt"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/audit-svc/internal/mail"
	"github.com/postrider-dev/postrider/audit-svc/internal/trail"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	day = 24 * time.Hour
	// batch is how many rows a background step reads. Contacts answers for at most 1,000.
	batch = 500
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the package's tables.
func Migrations() postgres.Migrations {
	return postgres.Migrations{Owner: "incident", Files: migrations}
}

// Needs is what a Desk works with. Trail and Mail must write to DB.
type Needs struct {
	DB     *postgres.DB
	Care   peerv1.CareServiceClient
	Events peerv1.EventServiceClient
	Trail  *trail.Trail
	Mail   *mail.Queue
	Now    func() time.Time
	Log    *zap.Logger
}

// Desk keeps incidents and serves IncidentService.
type Desk struct {
	postriderv1.UnimplementedIncidentServiceServer
	Needs

	eventWanted, mailWanted loop.Notifier
}

// NewDesk returns the desk for the incidents in needs.DB.
func NewDesk(needs Needs) *Desk {
	return &Desk{Needs: needs, eventWanted: loop.NewNotifier(), mailWanted: loop.NewNotifier()}
}

const columns = `incidents.seq, id, workspace_id, subscription_id, cause, error_code, http_status, opened_at, acknowledged_at, resolved_at`

type incident struct {
	Seq            int64
	ID             string
	WorkspaceID    string `db:"workspace_id"`
	SubscriptionID string `db:"subscription_id"`
	Cause          string
	ErrorCode      *string    `db:"error_code"`
	HTTPStatus     *int32     `db:"http_status"`
	OpenedAt       time.Time  `db:"opened_at"`
	AcknowledgedAt *time.Time `db:"acknowledged_at"`
	ResolvedAt     *time.Time `db:"resolved_at"`
}

func (i incident) public() *postriderv1.Incident {
	shown := &postriderv1.Incident{
		Id: i.ID, SubscriptionId: i.SubscriptionID, Status: "open", Cause: i.Cause,
		ErrorCode: i.ErrorCode, HttpStatus: i.HTTPStatus, OpenedAt: timestamppb.New(i.OpenedAt),
	}
	if i.AcknowledgedAt != nil {
		shown.Status, shown.AcknowledgedAt = "acknowledged", timestamppb.New(*i.AcknowledgedAt)
	}
	if i.ResolvedAt != nil {
		shown.Status, shown.ResolvedAt = "resolved", timestamppb.New(*i.ResolvedAt)
	}
	return shown
}

// contacts returns the subscriptions that still exist, by id.
func (d *Desk) contacts(ctx context.Context, subscriptionIDs ...string) (map[string]*peerv1.Contact, error) {
	reply, err := d.Care.Contacts(ctx, &peerv1.ContactsRequest{SubscriptionIds: subscriptionIDs})
	if err != nil {
		return nil, fmt.Errorf("ask for contacts: %w", err)
	}
	found := map[string]*peerv1.Contact{}
	for _, contact := range reply.GetContacts() {
		found[contact.GetSubscriptionId()] = contact
	}
	return found, nil
}
