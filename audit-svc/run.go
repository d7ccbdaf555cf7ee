// Package audit is the service that owns the audit trail, the delivery metrics,
// incidents and all mail. It learns everything from the other services' outboxes.
package audit

import (
	"context"
	"time"

	"github.com/postrider-dev/postrider/audit-svc/internal/inbox"
	"github.com/postrider-dev/postrider/audit-svc/internal/incident"
	"github.com/postrider-dev/postrider/audit-svc/internal/mail"
	"github.com/postrider-dev/postrider/audit-svc/internal/metrics"
	"github.com/postrider-dev/postrider/audit-svc/internal/pricealert"
	"github.com/postrider-dev/postrider/audit-svc/internal/trail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/portal"
	"github.com/postrider-dev/postrider/internal/service"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	pruneEvery  = time.Minute
	remindEvery = 10 * time.Second
)

// Program describes the service as a process.
func Program() service.Program[Config] {
	return service.Program[Config]{Name: "audit-svc", DefaultListen: ":7004", Run: Run, Probe: service.ProbeGRPC}
}

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	defer env.Listener.Close()
	if err := cfg.check(); err != nil {
		return err
	}
	smtp, err := mail.ParseServer(cfg.SMTPURL, cfg.MailFrom)
	if err != nil {
		return err
	}
	db, err := service.OpenDatabase(ctx, env, cfg.Config, "audit",
		inbox.Migrations(), trail.Migrations(), metrics.Migrations(), incident.Migrations(), mail.Migrations(), idempotency.Migrations(), erasure.Migrations())
	if err != nil {
		return err
	}
	defer db.Close()

	subscriptions, err := service.DialPeer(cfg.SubscriptionsAddr, cfg.Config)
	if err != nil {
		return err
	}
	defer subscriptions.Close()
	matcher, err := service.DialPeer(cfg.MatcherAddr, cfg.Config)
	if err != nil {
		return err
	}
	defer matcher.Close()
	dispatcher, err := service.DialPeer(cfg.DispatcherAddr, cfg.Config)
	if err != nil {
		return err
	}
	defer dispatcher.Close()

	replies := idempotency.New(db, nil, env.Now, env.Log)
	server, err := service.NewServer(env, cfg.Config, auth.Remote(subscriptions), replies.Intercept)
	if err != nil {
		return err
	}
	entries := trail.New(db, env.Now, trail.Limits{Entries: cfg.AuditEntries, Retention: cfg.AuditRetention, OperatorRetention: cfg.OperatorAuditRetention})
	counts := metrics.New(db)
	if smtp != nil && cfg.MailFrom == mail.DefaultFrom {
		smtp.SendAsPortal(portal.NewSource(subscriptions, env.Now))
	}
	mailQueue := mail.NewQueue(db, smtp, env.Now, env.Log)
	mailQueue.Erased = isErased(peerv1.NewFeedServiceClient(subscriptions))
	incidents := incident.NewService(incident.Deps{
		DB:            db,
		Subscriptions: peerv1.NewCareServiceClient(subscriptions),
		Events:        peerv1.NewEventServiceClient(matcher),
		Trail:         entries,
		Mail:          mailQueue,
		Now:           env.Now,
		Log:           env.Log,
	})
	postriderv1.RegisterIncidentServiceServer(server, incidents)
	postriderv1.RegisterAuditServiceServer(server, entries)
	postriderv1.RegisterMetricsServiceServer(server, counts)

	server.DependOn(service.Postgres, db.Check)

	eraser := erasure.Runner{
		Service: erasure.Audit, Coordinator: erasure.Remote(peerv1.NewErasureJobServiceClient(subscriptions)),
		DB: db, Steps: erasureSteps(db, incidents, entries, replies), Log: env.Log,
	}
	in := inbox.New(db, env.Now, env.Log)
	return server.Run(ctx,
		inbox.Follow(in, "subscriptions", subscriptions, outbox.Audit, trail.Decode, entries.Append),
		inbox.Follow(in, "matcher", matcher, outbox.Audit, trail.Decode, entries.Append),
		inbox.Follow(in, "dispatcher", dispatcher, outbox.Audit, trail.Decode, entries.Append),
		inbox.Follow(in, "dispatcher", dispatcher, outbox.Counts, metrics.Decode, counts.Add),
		inbox.Follow(in, "dispatcher", dispatcher, outbox.Incidents, incident.Decode, incidents.Apply),
		inbox.Follow(in, "matcher", matcher, outbox.PriceAlerts, pricealert.Decode, pricealert.Mailer{Queue: mailQueue, Now: env.Now}.Apply),
		incidents.RunEvents, incidents.RunMail, mailQueue.Run, replies.Run, eraser.Run,
		loop.Every(remindEvery, env.Log, "remind of incidents", incidents.Remind),
		loop.Every(pruneEvery, env.Log, "prune incidents", incidents.Prune),
		loop.Every(pruneEvery, env.Log, "prune outbox receipts", in.Prune),
		loop.Every(pruneEvery, env.Log, "prune the audit trail", entries.Prune),
	)
}
