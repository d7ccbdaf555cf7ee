package destination

import (
	"context"
	"sync"
	"time"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// lease lets callers share reads of the feed. Each read is good for the time that subscriptions-svc
// grants with it, counted from its start. While there are callers it is renewed ahead, so that none waits.
type lease struct {
	read     func(context.Context) (*peerv1.ChangesResponse, error)
	lifetime context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu sync.Mutex
	// granted is the length of the last lease, and until the end of the latest.
	granted time.Duration
	until   time.Time
	newest  *renewal
}

type renewal struct {
	startedAt time.Time
	done      chan struct{}
	err       error
}

func newLease(read func(context.Context) (*peerv1.ChangesResponse, error)) *lease {
	l := &lease{read: read, newest: &renewal{}}
	l.lifetime, l.cancel = context.WithCancel(context.Background())
	return l
}

func (l *lease) close() {
	l.cancel()
	l.running.Wait()
}

// await returns once a read has been applied whose lease covers the time of the call.
func (l *lease) await(ctx context.Context) error {
	var awaited *renewal
	for asked := time.Now(); ; {
		l.mu.Lock()
		covered := !asked.After(l.until)
		if asked.Sub(l.newest.startedAt) > l.granted/2 || !covered && l.newest == awaited {
			l.renew()
		}
		awaited = l.newest
		l.mu.Unlock()
		if covered {
			return nil
		}
		select {
		case <-awaited.done:
			if awaited.err != nil {
				return awaited.err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *lease) renew() {
	r := &renewal{startedAt: time.Now(), done: make(chan struct{})}
	l.newest = r
	l.running.Go(func() {
		defer close(r.done)
		page, err := l.read(l.lifetime)
		if r.err = err; err != nil {
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.granted = time.Duration(page.GetLeaseMs()) * time.Millisecond
		if until := r.startedAt.Add(l.granted); until.After(l.until) {
			l.until = until
		}
	})
}
