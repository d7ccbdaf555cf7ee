// Package matcher is the service that accepts events, matches them against
// subscriptions and leaves the matches in its outbox for the dispatcher.
package matcher

import (
	"context"
	"errors"
	"time"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/missed"
	"github.com/postrider-dev/postrider/matcher-svc/internal/peer"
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
	// Retention is how long events are kept.
	Retention time.Duration `env:"RETENTION" envDefault:"168h"`
}

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	defer env.Listener.Close()
	if cfg.Retention <= 0 {
		return errors.New("POSTRIDER_RETENTION must be a positive duration, such as 168h")
	}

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
	feed := peerv1.NewFeedServiceClient(subscriptions)
	events := history.History{DB: db, Keep: cfg.Retention, Now: env.Now}
	batcher := publish.NewBatcher(db, view.New(feed), env.Now, env.Log)
	matches := outbox.NewServer(db, env.Now)
	postriderv1.RegisterPublishServiceServer(server, publish.NewService(batcher))
	peerv1.RegisterEventServiceServer(server, &peer.Events{History: events, Missed: missed.Finder{History: events, Feed: feed}, Batcher: batcher})
	peerv1.RegisterOutboxServiceServer(server, matches)
	return server.Run(ctx, batcher.Run, matches.Run, events.Pruner(env.Log))
}
