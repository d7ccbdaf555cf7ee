// Package subscriptions is the service that owns workspaces, keys and
// subscriptions, and tells the other services when they change.
package subscriptions

import (
	"context"

	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/internal/service"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/apikey"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/schema"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/webhook"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	defer env.Listener.Close()
	if err := cfg.check(); err != nil {
		return err
	}
	catalog, err := profile.Load(cfg.ConfigFile)
	if err != nil {
		return err
	}

	db, err := service.OpenDatabase(ctx, env, cfg.Config, schema.Name, schema.Migrations(), outbox.Migrations())
	if err != nil {
		return err
	}
	defer db.Close()
	// Writers hold a connection while they queue for the feed's head. With a
	// pool of their own, its readers are never stuck behind them.
	feedDB, err := postgres.Open(cfg.PostgresURL, schema.Name)
	if err != nil {
		return err
	}
	defer feedDB.Close()

	workspaces := workspace.NewDirectory(db, catalog)
	if err := workspaces.CheckCatalog(ctx); err != nil {
		return err
	}
	guard := &egress.Guard{Allow: cfg.Allow, Resolver: cfg.Resolver}
	registry := subscription.NewRegistry(db, workspaces, guard, cfg.Keys, env.Now)
	identity := apikey.NewIdentityServer(db, cfg.OperatorKey)

	server, err := service.NewServer(env, cfg.Config, identity.Identify)
	if err != nil {
		return err
	}
	postriderv1.RegisterWorkspaceServiceServer(server, workspace.NewServer(workspaces, env.Now))
	postriderv1.RegisterKeyServiceServer(server, apikey.NewServer(db, env.Now, cfg.OperatorKey, cfg.ServiceToken))
	postriderv1.RegisterWebhookServiceServer(server, webhook.NewServer(registry))
	peerv1.RegisterIdentityServiceServer(server, identity)
	peerv1.RegisterFeedServiceServer(server, feed.NewServer(feedDB))
	peerv1.RegisterOutboxServiceServer(server, outbox.NewServer(db, env.Now))
	return server.Run(ctx)
}
