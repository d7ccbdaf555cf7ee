// Package dispatcher is the service that owns deliveries: it stores, schedules, signs, sends, retries and records them.
package dispatcher

import (
	"context"
	"crypto/x509"
	"net"

	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/api"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/intake"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/ledger"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/payload"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/recorder"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/repair"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/send"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/worker"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/internal/service"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Config holds the dispatcher's settings.
type Config struct {
	service.Config

	SubscriptionsAddr string `env:"SUBSCRIPTIONS_ADDR,notEmpty"`
	MatcherAddr       string `env:"MATCHER_ADDR,notEmpty"`
	RedisURL          string `env:"REDIS_URL,notEmpty"`
	// Keys open subscriptions' secrets.
	Keys keyring.Ring `env:"ENCRYPTION_KEYS,notEmpty"`
	// ConfigFile adds profiles and plans. It must be the same as subscriptions-svc's.
	ConfigFile string `env:"CONFIG"`
	// Allow lists the private address ranges that may be sent to.
	Allow egress.Ranges `env:"ALLOW"`

	// Resolver, Dial and Roots replace the system's when they are set.
	Resolver egress.Resolver
	Dial     func(ctx context.Context, network, addr string) (net.Conn, error)
	Roots    *x509.CertPool `env:"-"`
}

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	catalog, err := profile.Load(cfg.ConfigFile)
	if err != nil {
		return err
	}
	redis, err := service.OpenRedis(cfg.RedisURL)
	if err != nil {
		return err
	}
	defer redis.Close()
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
	db, err := service.OpenDatabase(ctx, env, cfg.Config, "dispatcher", outbox.Migrations(), ledger.Migrations())
	if err != nil {
		return err
	}
	defer db.Close()
	client := send.NewClient(&egress.Guard{Allow: cfg.Allow, Resolver: cfg.Resolver, Dial: cfg.Dial}, cfg.Roots)
	defer client.Close()

	return serve(ctx, cfg, env, resources{
		catalog:       catalog,
		ledger:        ledger.Ledger{DB: db},
		schedule:      schedule.New(redis, env.Now),
		client:        client,
		subscriptions: subscriptions,
		matcher:       matcher,
	})
}

// resources are what Run opens, and closes after serve returns.
type resources struct {
	catalog                *profile.Catalog
	ledger                 ledger.Ledger
	schedule               *schedule.Schedule
	client                 *send.Client
	subscriptions, matcher grpc.ClientConnInterface
}

func serve(ctx context.Context, cfg Config, env service.Env, r resources) error {
	feed := peerv1.NewFeedServiceClient(r.subscriptions)
	destinations, err := destination.NewCache(feed, r.catalog, cfg.Keys)
	if err != nil {
		return err
	}
	payloads := payload.NewCache(r.ledger)
	refiller := repair.NewRefiller(r.ledger, destinations, r.schedule, env.Log)
	sweeper := repair.NewSweeper(refiller)
	follower := &repair.Follower{Feed: feed, Refiller: refiller, Sweeper: sweeper, Now: env.Now}
	accepting := intake.Intake{Ledger: r.ledger, Destinations: destinations, Payloads: payloads, Schedule: r.schedule, Log: env.Log}
	matches := outbox.Reader{Client: peerv1.NewOutboxServiceClient(r.matcher), Topic: outbox.Matches, Apply: accepting.Apply, Log: env.Log}
	recording := recorder.Recorder{Ledger: r.ledger, Destinations: destinations, Schedule: r.schedule, Now: env.Now, Log: env.Log}
	sending := &worker.Worker{
		Ledger:       r.ledger,
		Destinations: destinations,
		Payloads:     payloads,
		Schedule:     r.schedule,
		Recorder:     recording,
		Client:       r.client,
		Refill:       refiller.Request,
		Now:          env.Now,
		Log:          env.Log,
	}

	server, err := service.NewServer(env, cfg.Config, auth.Remote(r.subscriptions))
	if err != nil {
		return err
	}
	peerv1.RegisterOutboxServiceServer(server, outbox.NewServer(r.ledger.DB, env.Now))
	postriderv1.RegisterDeliveryServiceServer(server, &api.Deliveries{Ledger: r.ledger, Destinations: destinations, Now: env.Now})
	return server.Run(ctx, matches.Run, sending.Run, refiller.Run, sweeper.Run, follower.Run, repair.ExpireLeases(recording))
}
