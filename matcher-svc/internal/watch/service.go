// Package watch owns products' price snapshots and the watches on them. A snapshot,
// the watches that it fires and their alerts commit in one transaction.
package watch

import (
	"context"
	"embed"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/matcher-svc/internal/publish"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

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
