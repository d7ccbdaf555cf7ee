package bench

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// steadyInterval gives 100 events a second.
const steadyInterval = 10 * time.Millisecond

// latenciesDuring has a new workspace publish single events at a steady pace for as
// long as disturbance runs. It returns the time that each took to reach its receiver.
func (r *rig) latenciesDuring(ctx context.Context, disturbance func(context.Context) error) ([]time.Duration, error) {
	c, err := r.subscribe(ctx, single)
	if err != nil {
		return nil, err
	}
	s := &steady{load: c.load, arrivals: map[int]time.Time{}}
	c.endpoint.Serve(s.receive)

	warm := func(ctx context.Context) error { return sleepUntil(ctx, time.Now().Add(warmUp(r.Duration))) }
	if _, err := s.during(ctx, warm); err != nil {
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
			number := s.tally.expect(1)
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
