package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/internal/erasure"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// The neighbours in this file set off large jobs with a few small requests.

// callEach makes that many calls, as many at once as there are publishers.
func callEach(ctx context.Context, count int, call func(ctx context.Context, n int) error) error {
	group, calling := errgroup.WithContext(ctx)
	group.SetLimit(publishers)
	for n := 0; n < count && calling.Err() == nil; n++ {
		group.Go(func() error { return call(calling, n) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// call makes a request with the customer's key, and waits out any 429.
func (c *customer) call(ctx context.Context, method, path, body string) error {
	_, err := callPatiently(ctx, c.api, method, path, []byte(body))
	return err
}

// largeRecovery misses 40,000 events while its six subscriptions are paused, and recovers them on all six at once.
func (h *harness) largeRecovery(ctx context.Context) (disturbance, error) {
	const subscriptions = 6
	c, err := h.importCustomer(ctx, neighbourWorkload(subscriptions, batch.batch), toEveryEvent)
	if err != nil {
		return disturbance{}, err
	}
	onEach := func(ctx context.Context, method, suffix, body string) error {
		return callEach(ctx, subscriptions, func(ctx context.Context, n int) error {
			return c.call(ctx, method, "/v1/webhooks/"+importedID(n)+suffix, body)
		})
	}
	var since time.Time
	return disturbance{
		prepare: func(ctx context.Context) error {
			since = time.Now()
			if err := onEach(ctx, http.MethodPatch, "", `{"enabled":false}`); err != nil {
				return err
			}
			if err := c.publishAll(ctx, h.byBacklog(40_000)); err != nil {
				return err
			}
			return onEach(ctx, http.MethodPatch, "", `{"enabled":true}`)
		},
		run: func(ctx context.Context) error {
			if err := onEach(ctx, http.MethodPost, "/recover", fmt.Sprintf(`{"since":%q,"missing":true}`, since.UTC().Format(time.RFC3339Nano))); err != nil {
				return err
			}
			return c.drain(ctx)
		},
	}, nil
}

// backfills saves 20 searches over 5,000 stored events. Each matches the oldest tenth, and so has to read them all.
func (h *harness) backfills(ctx context.Context) (disturbance, error) {
	c, err := h.customerWithStoredEvents(ctx)
	if err != nil {
		return disturbance{}, err
	}
	const maxBackfill = 1000
	searches, matches := h.byAudience(20), min(h.byBacklog(storedEvents/10), maxBackfill)
	round := 0
	return disturbance{run: func(ctx context.Context) error {
		endpoint, err := h.listen(false)
		if err != nil {
			return err
		}
		// No signatures are checked, since a back-fill may arrive before the answer that has its secret.
		l := load{tracker: newTracker(neighbourWorkload(searches, 1), nil)}
		l.tracker.expect(matches)
		endpoint.Serve(l.tracker.receive)
		round++
		err = callEach(ctx, searches, func(ctx context.Context, n int) error {
			return c.call(ctx, http.MethodPost, "/v1/saved-searches", fmt.Sprintf(
				`{"name":"search %d of round %d","events":[%q],"prefilter":{"number":{"$lt":%d}},"webhook_url":%q}`,
				n, round, eventType, matches, endpoint.URL+subscriptionPath(n)))
		})
		if err != nil {
			return err
		}
		return l.drain(ctx)
	}}, nil
}

// cancellations has 100,000 deliveries queued on each of two subscriptions, whose receiver hangs. It deletes one,
// and changes the other in a profile where that cancels too. The round lasts until the metrics show them cancelled.
func (h *harness) cancellations(context.Context) (disturbance, error) {
	w := neighbourWorkload(2, batch.batch)
	w.profile = new("hintadata")
	var c *customer
	return disturbance{
		prepare: func(ctx context.Context) (err error) {
			if c, err = h.subscribe(ctx, w); err != nil {
				return err
			}
			c.endpoint.Serve(hang)
			if err := c.publishAll(ctx, h.Backlog); err != nil {
				return err
			}
			return c.awaitMetricsTotal(ctx, c.tracker.read().expected)
		},
		run: func(ctx context.Context) error {
			if err := c.call(ctx, http.MethodDelete, "/v1/webhooks/"+c.subscriptionIDs[0], ""); err != nil {
				return err
			}
			if err := c.call(ctx, http.MethodPatch, "/v1/webhooks/"+c.subscriptionIDs[1], `{"events":["bench.other"]}`); err != nil {
				return err
			}
			// Those that hang are cancelled only when they time out, which is not work.
			return c.awaitMetric(ctx, "by_status.cancelled", c.tracker.read().expected-w.subscriptions*defaultConcurrency)
		},
	}, nil
}

// defaultConcurrency is the most attempts that a subscription has under way.
const defaultConcurrency = 32

// largeErasure erases a workspace that has had 100,000 events delivered. The seconds before its job begins are quiet, and are not timed.
func (h *harness) largeErasure(context.Context) (disturbance, error) {
	var state *postriderv1.Erasure
	await := func(ctx context.Context, reached func() bool) (err error) {
		for err == nil && !reached() {
			if err = sleepUntil(ctx, time.Now().Add(metricsPoll)); err == nil {
				state, err = h.operator.GetErasure(ctx, &postriderv1.GetErasureRequest{Id: state.GetId()})
			}
		}
		return err
	}
	return disturbance{
		prepare: func(ctx context.Context) error {
			c, err := h.subscribeHealthy(ctx, batch)
			if err != nil {
				return err
			}
			if err := c.deliver(ctx, h.Backlog); err != nil {
				return err
			}
			if state, err = h.operator.EraseWorkspace(ctx, &postriderv1.EraseWorkspaceRequest{Id: c.workspaceID}); err != nil {
				return err
			}
			return await(ctx, func() bool { return state.GetServices()[0].GetRemoved() > 0 })
		},
		run: func(ctx context.Context) error {
			return await(ctx, func() bool { return state.GetStatus() == erasure.StatusDone })
		},
		figures: func() []Figure {
			return []Figure{inSeconds("from the request until done", state.GetFinishedAt().AsTime().Sub(state.GetRequestedAt().AsTime()))}
		},
	}, nil
}
