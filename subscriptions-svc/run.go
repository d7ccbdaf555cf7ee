// Package subscriptions is the service that owns workspaces, keys, event types
// and subscriptions, and tells the other services when they change.
package subscriptions

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/internal/share"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/account"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/apikey"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/area"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/endpoint"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/erase"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/eventtype"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/importer"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/limits"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/schema"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/search"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/signingkey"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscriptionadmin"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/webhook"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

const (
	pruneEvery = time.Minute

	readConnections, keyConnections, listConnections = 10, 3, 3
)

// Program describes the service as a process.
func Program() service.Program[Config] {
	return service.Program[Config]{Name: "subscriptions-svc", DefaultListen: ":7001", Run: Run, Probe: service.ProbeGRPC}
}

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
	portal, err := catalog.ReadPortal()
	if err != nil {
		return err
	}

	db, err := service.OpenDatabase(ctx, env, cfg.Config, schema.Name, schema.Migrations(), apikey.Migrations(), outbox.Migrations(), idempotency.Migrations(), erasure.Migrations())
	if err != nil {
		return err
	}
	defer db.Close()
	// Writers hold a connection while they queue for the feed's head, or for a request with
	// their Idempotency-Key. With a pool of their own, other services' reads are never stuck behind them.
	readDB := db.Hot()
	defer readDB.Close()
	// Anyone can cause a key to be looked up, and any customer a list. Neither may delay the feed.
	keysDB := db.Hot()
	defer keysDB.Close()
	listsDB := db.Hot()
	defer listsDB.Close()
	readDB.Limit(readConnections)
	keysDB.Limit(keyConnections)
	listsDB.Limit(listConnections)
	// After its commit a call only waits for readers' leases to end, which needs no turn.
	db.BeforeHooks = share.EndTurn

	workspaces := workspace.NewDirectory(db, catalog)
	if err := service.AwaitPostgres(ctx, env, workspaces.CheckCatalog); err != nil {
		return err
	}
	signingKeys := signingkey.NewStore(db, cfg.Keys, catalog, env.Now)
	if err := service.AwaitPostgres(ctx, env, signingKeys.MakeFirstKeys); err != nil {
		return err
	}
	guard := &egress.Guard{Allow: cfg.Allow, Resolver: newIdleResolver(cfg.Resolver, db)}
	registry := subscription.NewRegistry(db, workspaces, guard, cfg.Keys, env.Now)
	reader := subscription.NewRegistry(listsDB, workspace.NewDirectory(listsDB, catalog), guard, cfg.Keys, env.Now)
	imports, err := importer.NewServer(importer.Deps{DB: db, Workspaces: workspaces, Subscriptions: registry, SigningKeys: signingKeys, Now: env.Now})
	if err != nil {
		return err
	}
	operatorKeys, keyUses := auth.HashSecrets(cfg.OperatorKey, cfg.SecondOperatorKey), apikey.NewUses(db, env.Now)
	reservedKeys := auth.HashSecrets(cfg.OperatorKey, cfg.SecondOperatorKey, cfg.ServiceToken, cfg.SecondServiceToken)
	identity := apikey.NewIdentityServer(keysDB, env.Now, keyUses, operatorKeys)
	sessions := apikey.NewSessions(db, env.Now, operatorKeys, portal)
	replies := idempotency.New(db, &cfg.Keys, env.Now, env.Log)

	server, err := service.NewServer(env, cfg.Config, identity.Identify, feed.AwaitLeasesOnReplay(endingTurn(replies.Intercept)))
	if err != nil {
		return err
	}
	postriderv1.RegisterWorkspaceServiceServer(server, workspace.NewServer(workspaces, env.Now))
	postriderv1.RegisterKeyServiceServer(server, apikey.NewServer(db, env.Now, keyUses, reservedKeys))
	postriderv1.RegisterSigningKeyServiceServer(server, signingkey.NewServer(signingKeys))
	postriderv1.RegisterSessionServiceServer(server, sessions)
	postriderv1.RegisterAccountServiceServer(server, &account.Server{Workspaces: workspaces, Subscriptions: registry})
	postriderv1.RegisterLimitServiceServer(server, &limits.Server{Note: server.NoteHeld, List: server.ListHeld})
	postriderv1.RegisterWebhookServiceServer(server, webhook.NewServer(registry))
	postriderv1.RegisterRotationServiceServer(server, webhook.NewRotationServer(registry))
	postriderv1.RegisterSavedSearchServiceServer(server, search.NewServer(registry))
	postriderv1.RegisterEndpointServiceServer(server, endpoint.NewServer(registry))
	postriderv1.RegisterParcelServiceServer(server, area.NewDirectory(db, env.Now))
	postriderv1.RegisterImportServiceServer(server, imports)
	postriderv1.RegisterEventTypeServiceServer(server, eventtype.NewServer(db, catalog, env.Now))
	peerv1.RegisterCareServiceServer(server, subscriptionadmin.NewServer(readDB, registry))
	peerv1.RegisterRosterServiceServer(server, endpoint.NewListServer(reader))
	erasures := &erase.Server{DB: db, Now: env.Now}
	postriderv1.RegisterErasureServiceServer(server, erasures)
	peerv1.RegisterErasureJobServiceServer(server, erasures)
	eraser := erasure.Runner{Service: erasure.Subscriptions, Coordinator: erasures, DB: db, Steps: erase.Steps(db, replies), Log: env.Log}
	peerv1.RegisterIdentityServiceServer(server, identity)
	changes := feed.NewServer(readDB, catalog, server.Stopping())
	peerv1.RegisterFeedServiceServer(server, changes)
	records := outbox.NewServer(readDB, env.Now, env.Log, server.Stopping(), outbox.Audit)
	peerv1.RegisterOutboxServiceServer(server, records)
	server.DependOn(service.Postgres, readDB.Check)
	env.Collect(outbox.Lag(db, outbox.Audit))
	return server.Run(ctx, changes.Run, records.Run, replies.Run, eraser.Run,
		loop.Every(time.Second, env.Log, "store uses of keys", keyUses.Store),
		loop.Every(pruneEvery, env.Log, "prune tombstones", registry.PruneTombstones),
		loop.Every(pruneEvery, env.Log, "prune signing keys", signingKeys.Prune),
		loop.Every(pruneEvery, env.Log, "prune sessions", sessions.Prune))
}
