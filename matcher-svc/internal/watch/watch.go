// Package watch owns products' price snapshots and the watches on them. A snapshot,
// the watches that it fires and their alerts commit in one transaction.
package watch

import (
	"context"
	"embed"
	"time"

	"github.com/shopspring/decimal"
	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/matcher-svc/internal/publish"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	channelWebhook = "webhook"
	channelEmail   = "email"
)

const watchColumns = `seq, id, workspace_id, product_id, target_price, email, every_revision, active, fired_revision, last_triggered_at, created_at`

// watch asks for an alert when a product's price falls under a target.
type watch struct {
	Seq         int64
	ID          string
	WorkspaceID string          `db:"workspace_id"`
	ProductID   string          `db:"product_id"`
	TargetPrice decimal.Decimal `db:"target_price"`
	// Email is nil on the webhook channel.
	Email         *string
	EveryRevision bool `db:"every_revision"`
	Active        bool
	// FiredRevision is zero while the watch is armed.
	FiredRevision   int64      `db:"fired_revision"`
	LastTriggeredAt *time.Time `db:"last_triggered_at"`
	CreatedAt       time.Time  `db:"created_at"`
}

func (w watch) record() *postriderv1.Watchlist {
	channel := channelWebhook
	if w.Email != nil {
		channel = channelEmail
	}
	return &postriderv1.Watchlist{
		Id: w.ID, CanonicalProductId: w.ProductID, Condition: "target_price", TargetPrice: []byte(w.TargetPrice.String()),
		Channel: channel, Email: w.Email, EveryRevision: w.EveryRevision, Active: w.Active, Armed: w.FiredRevision == 0 || w.EveryRevision,
		LastTriggeredAt: timestamp(w.LastTriggeredAt), CreatedAt: timestamppb.New(w.CreatedAt),
	}
}

func timestamp(at *time.Time) *timestamppb.Timestamp {
	if at == nil {
		return nil
	}
	return timestamppb.New(*at)
}

//go:embed migrations
var migrations embed.FS

// Migrations creates the package's tables.
func Migrations() postgres.Migrations { return postgres.Migrations{Owner: "watch", Files: migrations} }

// Service implements postriderv1.WatchlistServiceServer.
type Service struct {
	postriderv1.UnimplementedWatchlistServiceServer

	DB     *postgres.DB
	Events *publish.Batcher
	Lapses *Lapses
	// CanMail is whether the operator has a mail server.
	CanMail bool
	Now     func() time.Time
	Log     *zap.Logger
}

// Run keeps Lapses near the end of the feed until ctx ends. Only mail needs them.
func (s *Service) Run(ctx context.Context) error {
	if !s.CanMail {
		return nil
	}
	return loop.Every(time.Minute, s.Log, "follow lapsed workspaces", s.Lapses.catchUp)(ctx)
}
