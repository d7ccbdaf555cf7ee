// Package dispatcher is the service that owns deliveries: it stores, schedules, signs, sends, retries and records them.
package dispatcher

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/transport"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/transport/connect"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/transport/httppost"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/transport/kafka"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/transport/rabbitmq"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/transport/s3"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/transport/sqs"
	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/erasure"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/internal/service"
)

const (
	schema          = "dispatcher"
	proxyDependency = "proxy"

	sendingConnections, backgroundConnections, recoveryConnections = 10, 6, 3
)

// Config holds the dispatcher's settings.
type Config struct {
	service.Config

	SubscriptionsAddr string `env:"SUBSCRIPTIONS_ADDR,notEmpty"`
	MatcherAddr       string `env:"MATCHER_ADDR,notEmpty"`
	// Keys open subscriptions' secrets.
	Keys keyring.Ring `env:"ENCRYPTION_KEYS,notEmpty"`
	// ConfigFile adds profiles and plans. It must be the same as subscriptions-svc's.
	ConfigFile string `env:"CONFIG"`
	// Allow lists the private address ranges that may be sent to.
	Allow egress.Ranges `env:"ALLOW"`
	// ReceiverCAFile holds certificates, in PEM form, to trust in receivers besides the system's.
	ReceiverCAFile string `env:"RECEIVER_CA_FILE"`
	// Proxy, if set, carries every connection to a customer.
	Proxy *egress.Proxy `env:"PROXY_URL"`
	// Retention is how long finished deliveries are kept.
	Retention time.Duration `env:"RETENTION" envDefault:"168h"`

	// Resolver, Dial and Roots replace the system's when they are set.
	Resolver egress.Resolver
	Dial     func(ctx context.Context, network, addr string) (net.Conn, error)
	Roots    *x509.CertPool `env:"-"`
}

func (c Config) guard() *egress.Guard {
	return &egress.Guard{Allow: c.Allow, Resolver: c.Resolver, Dial: c.Dial, Proxy: c.Proxy, ProxyRoots: c.Roots}
}

// dependOnProxy reports the proxy's health, if there is one. The dispatcher stays ready without it, as it does without Redis.
func (c Config) dependOnProxy(server *service.Server) {
	if c.Proxy != nil {
		server.DependOn(proxyDependency, c.guard().CheckProxy)
	}
}

// Program describes the service as a process.
func Program() service.Program[Config] {
	return service.Program[Config]{Name: "dispatcher-svc", DefaultListen: ":7003", Run: Run, Probe: service.ProbeGRPC}
}

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config, env service.Env) error {
	defer env.Listener.Close()
	if cfg.Retention <= 0 {
		return errors.New("POSTRIDER_RETENTION must be a positive duration, such as 168h")
	}
	if cfg.RedisURL == "" {
		return errors.New("POSTRIDER_REDIS_URL must be set: the schedule lives there")
	}
	catalog, err := profile.Load(cfg.ConfigFile)
	if err != nil {
		return err
	}
	if cfg.ReceiverCAFile != "" {
		if cfg.Roots, err = x509.SystemCertPool(); err != nil {
			return fmt.Errorf("read the system's certificates: %w", err)
		}
		if err := service.AddCertificates(cfg.Roots, cfg.ReceiverCAFile); err != nil {
			return fmt.Errorf("POSTRIDER_RECEIVER_CA_FILE: %w", err)
		}
	}
	redis, err := cfg.OpenRedis()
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
	db, err := service.OpenDatabase(ctx, env, cfg.Config, schema, outbox.Migrations(), idempotency.Migrations(), store.Migrations(), erasure.Migrations())
	if err != nil {
		return err
	}
	defer db.Close()
	sendingDB := db.Hot()
	defer sendingDB.Close()
	// Polls have connections of their own, or a delivery would now and then wait for a new one to open.
	backgroundDB := db.Hot()
	defer backgroundDB.Close()
	// Apart from the others, so that a recovery's steps never join the transaction of an Idempotency-Key.
	recoveryDB := db.Apart()
	defer recoveryDB.Close()
	recoveryDB.Limit(recoveryConnections)
	sendingDB.Limit(sendingConnections)
	backgroundDB.Limit(backgroundConnections)
	webhooks := httppost.NewClient(cfg.guard(), cfg.Roots, env.Now)
	defer webhooks.Close()
	dialer := connect.Dialer{Guard: cfg.guard(), Roots: cfg.Roots}
	topics := kafka.New(dialer)
	defer topics.Close()
	exchanges := rabbitmq.New(dialer)
	defer exchanges.Close()
	queues := sqs.New(dialer)
	defer queues.Close()
	buckets := s3.New(dialer)
	defer buckets.Close()

	return serve(ctx, cfg, env, resources{
		catalog:         catalog,
		store:           store.Store{DB: sendingDB},
		backgroundStore: store.Store{DB: backgroundDB},
		requestStore:    store.Store{DB: db},
		recoveryStore:   store.Store{DB: recoveryDB},
		schedule:        schedule.New(redis, env.Now),
		transport: transport.ByType{
			profile.DestinationHTTP:     webhooks,
			profile.DestinationRabbitMQ: exchanges,
			profile.DestinationKafka:    topics,
			profile.DestinationSQS:      queues,
			profile.DestinationS3:       buckets,
		},
		checkRedis: func(ctx context.Context) error { return service.CheckRedis(ctx, redis) },
		forgetLimits: func(ctx context.Context, workspaceID string) error {
			return service.ForgetWorkspace(ctx, redis, env.Now(), workspaceID)
		},
		subscriptions: subscriptions,
		matcher:       matcher,
	})
}
