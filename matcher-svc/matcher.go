// Package matcher is the service that accepts events, matches them against
// subscriptions and leaves the matches in its outbox for the dispatcher.
package matcher

import (
	"context"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/matcher-svc/internal/publish"
	"github.com/postrider-dev/postrider/matcher-svc/internal/schema"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Config holds the matcher's settings.
type Config struct {
	service.Config

	SubscriptionsAddr string `env:"SUBSCRIPTIONS_ADDR,notEmpty"`
}

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	defer env.Listener.Close()

	db, err := service.OpenDatabase(ctx, env, cfg.Config, schema.Name, schema.Migrations(), outbox.Migrations())
	if err != nil {
		return err
	}
	defer db.Close()

	subscriptions, err := service.DialPeer(cfg.SubscriptionsAddr, cfg.Config)
	if err != nil {
		return err
	}
	defer subscriptions.Close()

	server, err := service.NewServer(env, cfg.Config, auth.Remote(subscriptions))
	if err != nil {
		return err
	}
	batcher := publish.NewBatcher(db, view.New(peerv1.NewFeedServiceClient(subscriptions)), env.Now, env.Log)
	matches := outbox.NewServer(db, env.Now)
	postriderv1.RegisterPublishServiceServer(server, publish.NewService(batcher))
	peerv1.RegisterOutboxServiceServer(server, matches)
	return server.Run(ctx, batcher.Run, matches.Run)
}
