// Package matcher is the service that accepts events, matches them against
// subscriptions and leaves the matches in its outbox for the dispatcher.
package matcher

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/changefeed"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/matcher-svc/internal/backfill"
	"github.com/postrider-dev/postrider/matcher-svc/internal/backlog"
	"github.com/postrider-dev/postrider/matcher-svc/internal/deferred"
	"github.com/postrider-dev/postrider/matcher-svc/internal/erase"
	"github.com/postrider-dev/postrider/matcher-svc/internal/filtercheck"
	"github.com/postrider-dev/postrider/matcher-svc/internal/history"
	"github.com/postrider-dev/postrider/matcher-svc/internal/missed"
	"github.com/postrider-dev/postrider/matcher-svc/internal/peer"
	"github.com/postrider-dev/postrider/matcher-svc/internal/publish"
	"github.com/postrider-dev/postrider/matcher-svc/internal/revision"
	"github.com/postrider-dev/postrider/matcher-svc/internal/schema"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	"github.com/postrider-dev/postrider/matcher-svc/internal/watch"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Config holds the matcher's settings.
type Config struct {
	service.Config

	SubscriptionsAddr string `env:"SUBSCRIPTIONS_ADDR,notEmpty"`
	// Retention is how long events are kept.
	Retention time.Duration `env:"RETENTION" envDefault:"168h"`
	// MaxBacklog is how many matches may wait to become deliveries before publishes are refused; zero for no limit.
	MaxBacklog uint `env:"MAX_BACKLOG" envDefault:"150000"`
	// SMTPURL is only checked for being set: without it, watches by email are refused.
	SMTPURL string `env:"SMTP_URL"`
}

// Program describes the service as a process.
func Program() service.Program[Config] {
	return service.Program[Config]{Name: "matcher-svc", DefaultListen: ":7002", Run: Run, Probe: service.ProbeGRPC}
}

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	defer env.Listener.Close()
	if cfg.Retention <= 0 {
		return errors.New("POSTRIDER_RETENTION must be a positive duration, such as 168h")
	}

	db, err := service.OpenDatabase(ctx, env, cfg.Config, schema.Name, schema.Migrations(), outbox.Migrations(), watch.Migrations(), idempotency.Migrations(), erasure.Migrations())
	if err != nil {
		return err
	}
	defer db.Close()
	hot := db.Hot()
	defer hot.Close()

	subscriptions, err := service.DialPeer(cfg.SubscriptionsAddr, cfg.Config)
	if err != nil {
		return err
	}
	defer subscriptions.Close()

	replies := idempotency.New(db, nil, env.Now, env.Log)
	server, err := service.NewServer(env, cfg.Config, auth.Remote(subscriptions), replies.Intercept)
	if err != nil {
		return err
	}
	feed := peerv1.NewFeedServiceClient(subscriptions)
	events := history.History{DB: db, Retention: cfg.Retention, Now: env.Now}
	current := view.New(feed)
	topics := []outbox.Topic{outbox.Matches, outbox.BulkMatches, outbox.Audit, outbox.PriceAlerts}
	matches := outbox.NewServer(hot, env.Now, env.Log, server.Stopping(), topics...)
	waiting := backlog.New(db, int(min(cfg.MaxBacklog, math.MaxInt32)), server.NoteHeld, env.Now, env.Log)
	batcher := publish.NewBatcher(publish.Deps{
		DB: hot, Outbox: matches, View: current, Backlog: waiting, Held: server.NoteHeld, Retention: cfg.Retention, Now: env.Now, Log: env.Log,
	})
	late := &deferred.Worker{History: events, Feed: feed, Backlog: waiting, Held: server.NoteHeld, Log: env.Log}
	matches.Expand = batcher.ExpandRows
	backfills := backfill.New(events, feed, waiting, env.Log)
	watches := watch.New(watch.Deps{DB: db, Events: batcher, Feed: feed, View: current, CanMail: cfg.SMTPURL != "", Now: env.Now, Log: env.Log})
	erasures := peerv1.NewErasureJobServiceClient(subscriptions)
	eraser := erasure.Runner{Service: erasure.Matcher, Coordinator: erasure.Remote(erasures), DB: db, Steps: erase.Steps(db, erasures, replies, env.Now), Log: env.Log}
	postriderv1.RegisterWatchlistServiceServer(server, watches)
	postriderv1.RegisterPublishServiceServer(server, publish.NewService(batcher))
	postriderv1.RegisterBacklogServiceServer(server, &backlog.Service{Backlog: waiting})
	postriderv1.RegisterFilterServiceServer(server, &filtercheck.Service{History: events, Feed: feed, View: current})
	peerv1.RegisterEventServiceServer(server, &peer.Events{History: events, Missed: &missed.Finder{History: events, Feed: feed}, Batcher: batcher, Hot: hot})
	peerv1.RegisterEventEraserServiceServer(server, &erase.Events{DB: db, Replies: replies})
	peerv1.RegisterOutboxServiceServer(server, matches)
	server.DependOn(service.Postgres, hot.Check)
	env.Collect(outbox.Lag(db, topics...))
	load := func(ctx context.Context) error {
		_, err := batcher.CatchUp(ctx)
		return err
	}
	return server.Run(ctx, server.ReadyAfter(load), changefeed.Follow(feed, env.Log, "follow subscriptions", batcher.CatchUp), batcher.Run, matches.Run, watches.Scan, watches.FollowLapses, replies.Run,
		waiting.Run, watches.Pruner(cfg.Retention), late.Run, late.ForgetVersions(), eraser.Run,
		changefeed.Follow(feed, env.Log, "look for back-fills", backfills.CatchUp), backfills.Work, events.Pruner(env.Log), revision.Pruner(db, env.Now, env.Log))
}
