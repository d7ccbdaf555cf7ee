package dispatcher

import (
	"context"

	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/api"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/intake"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/payload"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/recorder"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/repair"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/replay"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/retention"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/send"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/worker"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/idempotency"
	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/outbox"
	"github.com/postrider-dev/postrider/internal/profile"
	"github.com/postrider-dev/postrider/internal/service"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// resources are what Run opens, and closes after serve returns.
type resources struct {
	catalog                *profile.Catalog
	store, requestStore    store.Store
	schedule               *schedule.Schedule
	client                 *send.Client
	checkRedis             func(context.Context) error
	subscriptions, matcher grpc.ClientConnInterface
}

// parts is the dispatcher, being put together.
type parts struct {
	resources
	env          service.Env
	destinations *destination.Cache
	payloads     *payload.Cache
}

type component = func(context.Context) error

func serve(ctx context.Context, cfg Config, env service.Env, r resources) error {
	destinations, err := destination.NewCache(peerv1.NewFeedServiceClient(r.subscriptions), r.catalog, cfg.Keys)
	if err != nil {
		return err
	}
	p := parts{resources: r, env: env, destinations: destinations, payloads: payload.NewCache(r.store)}

	replies := idempotency.New(r.requestStore.DB, nil, env.Now, env.Log)
	server, err := service.NewServer(env, cfg.Config, auth.Remote(r.subscriptions), replies.Intercept)
	if err != nil {
		return err
	}
	peerv1.RegisterOutboxServiceServer(server, outbox.NewServer(r.requestStore.DB, env.Now))
	server.DependOn(service.Postgres, r.store.Check)
	server.DependOn(service.Redis, r.checkRedis)
	env.Collect(outbox.Lag(r.requestStore.DB, outbox.Audit, outbox.Counts, outbox.Incidents))
	env.Collect(repair.OldestDue(r.requestStore, destinations, env.Now))
	pruner := retention.Pruner{DB: r.store.DB, Retention: cfg.Retention, Now: env.Now, Log: env.Log}
	return server.Run(ctx, append(p.sending(), p.handleRequests(server), replies.Run, pruner.Run)...)
}

func (p parts) intake(l store.Store) intake.Intake {
	return intake.Intake{Store: l, Destinations: p.destinations, Payloads: p.payloads, Schedule: p.schedule, Now: p.env.Now, Log: p.env.Log}
}

// sending returns the components that take a match to its last attempt.
func (p parts) sending() []component {
	now, log := p.env.Now, p.env.Log
	matches := outbox.Reader{Client: peerv1.NewOutboxServiceClient(p.matcher), Topic: outbox.Matches, Apply: p.intake(p.store).Apply, Log: log}
	bulk := outbox.Reader{Client: matches.Client, Topic: outbox.BulkMatches, Apply: p.intake(p.store).ApplyBulk, Log: log}
	refiller := repair.NewRefiller(p.store, p.destinations, p.schedule, log)
	sweeper := repair.NewSweeper(refiller)
	follower := &repair.Follower{Feed: peerv1.NewFeedServiceClient(p.subscriptions), Refiller: refiller, Sweeper: sweeper, Now: now}
	recording := recorder.Recorder{Store: p.store, Destinations: p.destinations, Schedule: p.schedule, PauseWanted: loop.NewNotifier(), Now: now, Log: log}
	attempts := &worker.Worker{
		Store:        p.store,
		Destinations: p.destinations,
		Payloads:     p.payloads,
		Schedule:     p.schedule,
		Recorder:     recording,
		Client:       p.client,
		Refill:       refiller.Request,
		Meter:        worker.NewMeter(p.env.Metrics, p.env.Traces),
		Now:          now,
		Log:          log,
	}
	return []component{
		matches.Run, bulk.Run, attempts.Run, refiller.Run, sweeper.Run, follower.Run, repair.CancelExpired(p.store, now, log),
		repair.ExpireLeases(recording), recording.CarryOutPauses(peerv1.NewCareServiceClient(p.subscriptions)),
	}
}

// handleRequests registers the public services, and returns the component that finishes their long work.
func (p parts) handleRequests(server grpc.ServiceRegistrar) component {
	l, now, matcher := p.requestStore, p.env.Now, peerv1.NewEventServiceClient(p.matcher)
	replayer := replay.Replayer{
		Store: l, Destinations: p.destinations, Schedule: p.schedule, Intake: p.intake(l), Matcher: matcher, Now: now, Log: p.env.Log,
	}
	deliveries := &api.Deliveries{Store: l, Destinations: p.destinations, Replayer: replayer, Matcher: matcher, Now: now}
	postriderv1.RegisterDeliveryServiceServer(server, deliveries)
	postriderv1.RegisterEndpointActivityServiceServer(server, &api.Endpoints{Deliveries: deliveries, Roster: peerv1.NewRosterServiceClient(p.subscriptions)})
	postriderv1.RegisterReceiverServiceServer(server, &api.Receivers{
		Store: l, Destinations: p.destinations, Intake: p.intake(l), Replayer: replayer, Matcher: matcher, Now: now,
	})
	return replayer.Run
}
