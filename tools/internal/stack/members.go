package stack

import (
	"context"
	"fmt"

	audit "github.com/postrider-dev/postrider/audit-svc"
	dispatcher "github.com/postrider-dev/postrider/dispatcher-svc"
	"github.com/postrider-dev/postrider/gateway"
	"github.com/postrider-dev/postrider/internal/service"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
)

// The names that Restart takes. Further replicas are "dispatcher-2" and so on.
const (
	Subscriptions = "subscriptions"
	Matcher       = "matcher"
	Dispatcher    = "dispatcher"
	Audit         = "audit"
	Gateway       = "gateway"
)

type runFunc func(ctx context.Context, variables map[string]string, env service.Env) error

// members lists the services from left to right: each calls only those before it.
func members(o Options) []*member {
	backend := func(name string, run runFunc) *member {
		return &member{name: name, address: AnyPort, run: run, probe: service.ProbeGRPC}
	}
	runSubscriptions := configured(func(ctx context.Context, cfg subscriptions.Config, env service.Env) error {
		cfg.Resolver = o.Resolver
		return subscriptions.Run(ctx, cfg, env)
	})
	runDispatcher := configured(func(ctx context.Context, cfg dispatcher.Config, env service.Env) error {
		cfg.Resolver, cfg.Dial, cfg.Roots = o.Resolver, o.Dial, o.Roots
		return dispatcher.Run(ctx, cfg, env)
	})

	all := []*member{
		backend(Subscriptions, runSubscriptions),
		backend(Matcher, configured(matcher.Run)),
		backend(Dispatcher, runDispatcher),
	}
	for replica := 2; replica <= o.Dispatchers; replica++ {
		all = append(all, backend(fmt.Sprintf("%s-%d", Dispatcher, replica), runDispatcher))
	}
	all = append(all,
		backend(Audit, configured(audit.Run)),
		&member{name: Gateway, address: o.Listen, run: configured(gateway.Run), probe: gateway.Probe},
	)
	if o.Binary != "" {
		for _, m := range all {
			m.run = asProcess(o.Binary, m.service())
		}
	}
	return all
}

// configured reads a service's settings the way its own binary does, so the defaults are the same.
func configured[Config any](run func(context.Context, Config, service.Env) error) runFunc {
	return func(ctx context.Context, variables map[string]string, env service.Env) error {
		cfg, err := service.ParseSettings[Config](variables)
		if err != nil {
			return err
		}
		return run(ctx, cfg, env)
	}
}
