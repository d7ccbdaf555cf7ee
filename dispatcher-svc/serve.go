package dispatcher

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/api"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/erase"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/intake"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/order"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/payload"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/pull"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/recorder"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/repair"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/replay"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/transport"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/worker"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/changefeed"
	"github.com/postrider-dev/postrider/internal/erasure"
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
	catalog                                             *profile.Catalog
	store, backgroundStore, requestStore, recoveryStore store.Store
	schedule                                            *schedule.Schedule
	transport                                           transport.Transport
	checkRedis                                          func(context.Context) error
	forgetLimits                                        func(ctx context.Context, workspaceID string) error
	subscriptions, matcher                              grpc.ClientConnInterface
}

// parts holds what the dispatcher's components share.
type parts struct {
	resources
	env          service.Env
	copying      *intake.CopyPolicy
	destinations *destination.Cache
	payloads     *payload.Cache
	meter        worker.Meter
	linesMoved   loop.Notifier
}

type component = func(context.Context) error

func serve(ctx context.Context, cfg Config, env service.Env, r resources) error {
	destinations, err := destination.NewCache(peerv1.NewFeedServiceClient(r.subscriptions), r.catalog, cfg.Keys)
	if err != nil {
		return err
	}
	defer destinations.Close()
	payloads := payload.NewCache(r.store, peerv1.NewEventServiceClient(r.matcher))
	defer payloads.Close()
	p := parts{
		resources: r, env: env, copying: &intake.CopyPolicy{Retention: cfg.Retention}, destinations: destinations, payloads: payloads,
		meter: worker.NewMeter(env.Metrics, env.Traces), linesMoved: loop.NewNotifier(),
	}

	replies := idempotency.New(r.requestStore.DB, nil, env.Now, env.Log)
	server, err := service.NewServer(env, cfg.Config, auth.Remote(r.subscriptions), replies.Intercept)
	if err != nil {
		return err
	}
	topics := []outbox.Topic{outbox.Audit, outbox.Counts, outbox.Incidents}
	reports := outbox.NewServer(r.backgroundStore.DB, env.Now, env.Log, server.Stopping(), topics...)
	peerv1.RegisterOutboxServiceServer(server, reports)
	server.DependOn(service.Postgres, r.store.Check)
	server.DependOn(service.Redis, r.checkRedis)
	cfg.dependOnProxy(server)
	env.Collect(outbox.Lag(r.requestStore.DB, topics...))
	env.Collect(repair.OldestDue(r.requestStore, destinations, env.Now))
	return server.Run(ctx, append(slices.Concat(p.sending(), p.handleErasures(server, replies)), p.handleRequests(server), p.handlePulls(server), reports.Run, replies.Run)...)
}

func (p parts) intake(s store.Store) intake.Intake {
	return intake.Intake{
		Store: s, Destinations: p.destinations, Payloads: p.payloads, Schedule: p.schedule, Copying: p.copying,
		LinesMoved: p.linesMoved, Now: p.env.Now, Log: p.env.Log,
	}
}

func (p parts) recorder(s store.Store) recorder.Recorder {
	return recorder.Recorder{
		Store: s, Destinations: p.destinations, Schedule: p.schedule, PauseWanted: loop.NewNotifier(), LinesMoved: p.linesMoved, Now: p.env.Now, Log: p.env.Log,
	}
}

// sending returns the components that take a match to its last attempt.
func (p parts) sending() []component {
	now, log, feed := p.env.Now, p.env.Log, peerv1.NewFeedServiceClient(p.subscriptions)
	refiller := repair.NewRefiller(p.backgroundStore, p.destinations, p.schedule, log)
	sweeper := repair.NewSweeper(refiller)
	recording := p.recorder(p.store)
	inBackground := recording
	inBackground.Store = p.backgroundStore
	in := p.intake(p.store)
	in.Worker = worker.New(worker.Deps{
		Store:        p.store,
		Destinations: p.destinations,
		Payloads:     p.payloads,
		Schedule:     p.schedule,
		Recorder:     recording,
		Transport:    p.transport,
		Refill:       refiller.Request,
		Meter:        p.meter,
		Now:          now,
		Log:          log,
	})
	follower := &repair.Follower{Feed: feed, Refiller: refiller, Sweeper: sweeper, Throttle: in.Worker.Throttle, Now: now}
	sequencer := &order.Sequencer{
		Store: p.store, Destinations: p.destinations, Schedule: p.schedule, Matcher: peerv1.NewEventServiceClient(p.matcher),
		LinesMoved: p.linesMoved, Now: now, Log: log,
	}
	matcher := peerv1.NewOutboxServiceClient(p.matcher)
	matches := &outbox.Reader{Client: matcher, Topic: outbox.Matches, Apply: in.Apply, Log: log}
	bulk := &outbox.Reader{Client: matcher, Topic: outbox.BulkMatches, Apply: in.ApplyBulk(), Log: log}
	return []component{
		matches.Run, bulk.Run, in.Worker.Run, sequencer.Run, refiller.Run, sweeper.Run, p.copying.Watch(p.backgroundStore, log),
		changefeed.Follow(feed, log, "follow the change feed", follower.CatchUp),
		repair.CancelExpired(p.backgroundStore, now, log), repair.ExpireLeases(inBackground, p.meter.Count), repair.Prune(p.backgroundStore, p.copying.Retention, now, log),
		repair.PruneHealth(p.backgroundStore, feed, now, log),
		inBackground.RequestPauses(peerv1.NewCareServiceClient(p.subscriptions)),
	}
}

// handleRequests registers the public services, and returns the component that finishes their long work.
func (p parts) handleRequests(server *service.Server) component {
	s, now, matcher := p.requestStore, p.env.Now, peerv1.NewEventServiceClient(p.matcher)
	replayer := replay.Replayer{Store: s, Destinations: p.destinations, Schedule: p.schedule, LinesMoved: p.linesMoved, Now: now, Log: p.env.Log}
	recoverer := replay.Recoverer{
		Replayer: replayer, Intake: p.intake(p.recoveryStore), Matcher: matcher,
		Turns: &replay.Turns{}, Postponed: loop.NewNotifier(), NoteHeld: server.NoteHeld,
	}
	recoverer.Store = p.recoveryStore
	deliveries := &api.Deliveries{
		Store: s, Destinations: p.destinations, Payloads: p.payloads, Replayer: replayer, Recorder: p.recorder(s), Matcher: matcher, Now: now,
		InOutage: func() bool { return server.Failing(proxyDependency) || server.Failing(service.Redis) },
	}
	postriderv1.RegisterDeliveryServiceServer(server, deliveries)
	postriderv1.RegisterEndpointActivityServiceServer(server, &api.Endpoints{Deliveries: deliveries, Roster: peerv1.NewRosterServiceClient(p.subscriptions)})
	postriderv1.RegisterReceiverServiceServer(server, &api.Receivers{
		Store: s, Destinations: p.destinations, Intake: p.intake(s), Recoverer: recoverer, Matcher: matcher, Now: now,
	})
	return recoverer.Run
}

// handlePulls registers the consumers' service, and returns the component that wakes them.
func (p parts) handlePulls(server *service.Server) component {
	waiters := pull.NewWaiters()
	p.schedule.NotifyConsumers = waiters.Notify
	postriderv1.RegisterPullServiceServer(server, &api.Pulls{
		Destinations: p.destinations, Waiters: waiters, Stopping: server.Stopping(),
		Puller: pull.Puller{Store: p.requestStore, Payloads: p.payloads, Recorder: p.recorder(p.requestStore), Count: p.meter.Count, Now: p.env.Now},
	})
	return waiters.Poll(p.backgroundStore, p.env.Now, p.env.Log)
}

// handleErasures registers the service that erases events, and returns the components that finish its jobs and erase workspaces.
func (p parts) handleErasures(server *service.Server, replies *idempotency.Replies) []component {
	s, now, log := p.requestStore, p.env.Now, p.env.Log
	events := &erase.Events{
		Store: s, Keys: peerv1.NewEventServiceClient(p.matcher), Matcher: peerv1.NewEventEraserServiceClient(p.matcher), Replies: replies,
		LinesMoved: p.linesMoved, Postponed: loop.NewNotifier(), Now: now, Log: log,
	}
	postriderv1.RegisterEventErasureServiceServer(server, events)
	jobs := peerv1.NewErasureJobServiceClient(p.subscriptions)
	workspaces := erase.Workspaces{
		Store: s, Schedule: p.schedule, Subscriptions: jobs, Replies: replies, ForgetLimits: p.forgetLimits, Retention: p.copying.Retention, Now: now,
	}
	runner := erasure.Runner{Service: erasure.Dispatcher, Coordinator: erasure.Remote(jobs), DB: s.DB, Steps: workspaces.Steps(), Log: log}
	return []component{runner.Run, events.Run, loop.Every(time.Hour, log, "prune erasures", events.Prune)}
}
