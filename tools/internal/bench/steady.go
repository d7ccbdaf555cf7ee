package bench

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// steadyInterval gives 100 events a second.
const steadyInterval = 10 * time.Millisecond

// latenciesDuring has a new workspace publish single events at a steady pace for as
// long as disturbance runs. It returns the time that each took to reach its receiver.
func (r *rig) latenciesDuring(ctx context.Context, disturbance func(context.Context) error) ([]time.Duration, error) {
	endpoint, err := receiver.Listen()
	if err != nil {
		return nil, err
	}
	defer endpoint.Close()
	operator := client.New(r.dev.URL, r.dev.OperatorKey)
	defer operator.Close()
	workspaceID, verifiers, err := subscribe(ctx, operator, scenario{name: "steady", subscriptions: 1}, endpoint.URL)
	if err != nil {
		return nil, err
	}
	s := &steady{
		load:     load{client: operator, path: client.EventsPath, renderer: newRenderer(workspaceID, 1), tally: newTally(1, verifiers)},
		arrivals: map[int]time.Time{},
	}
	endpoint.Serve(s.receive)

	warmUp := func(ctx context.Context) error { return sleepUntil(ctx, time.Now().Add(min(r.Duration/4, maxWarmUp))) }
	if _, err := s.during(ctx, warmUp); err != nil {
		return nil, err
	}
	return s.during(ctx, disturbance)
}

// steady publishes by a timetable, and counts each latency from the time that its event
// was due. So a stall shows in every event that it holds up, and not only in the first.
type steady struct {
	load

	mu       sync.Mutex
	arrivals map[int]time.Time // the first, by event number
}

func (s *steady) receive(r *http.Request, body []byte) int {
	now := time.Now()
	s.mu.Lock()
	if number, ok := numberIn(body); ok && s.arrivals[number].IsZero() {
		s.arrivals[number] = now
	}
	s.mu.Unlock()
	return s.tally.receive(r, body)
}

// during publishes at least one event, and waits until all have arrived.
func (s *steady) during(ctx context.Context, work func(context.Context) error) ([]time.Duration, error) {
	group, sending := errgroup.WithContext(ctx)
	working, finish := context.WithCancel(sending)
	dueAt := map[int]time.Time{}
	group.Go(func() error {
		for due := time.Now(); ; {
			number, err := s.tally.expect(sending, 1)
			if err != nil {
				return err
			}
			dueAt[number] = due
			group.Go(func() error { return s.publish(sending, number) })
			due = due.Add(steadyInterval)
			if sleepUntil(working, due) != nil {
				return sending.Err()
			}
		}
	})
	group.Go(func() error {
		defer finish()
		return work(sending)
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if _, err := s.tally.drain(ctx, patience); err != nil {
		return nil, fmt.Errorf("the single events: %w", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	var latencies []time.Duration
	for number, due := range dueAt {
		latencies = append(latencies, s.arrivals[number].Sub(due))
	}
	return latencies, nil
}

func sleepUntil(ctx context.Context, t time.Time) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(t)):
		return nil
	}
}
