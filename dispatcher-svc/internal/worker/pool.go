package worker

import (
	"sync"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/schedule"
)

const (
	// slots bounds the requests in flight from one dispatcher.
	slots = 4096
	// notableUse is where a workspace's use begins to count against its share.
	notableUse = 32
)

// pool counts the slots in use. The schedule does the sharing.
type pool struct {
	mu             sync.Mutex
	used, usedSlow int
	usedBy         map[string]int
}

func (p *pool) take(lease schedule.Lease) { p.add(lease, lease.Weight) }
func (p *pool) free(lease schedule.Lease) { p.add(lease, -lease.Weight) }

func (p *pool) add(lease schedule.Lease, weight int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used += weight
	if lease.Slow {
		p.usedSlow += weight
	}
	if p.usedBy[lease.WorkspaceID] += weight; p.usedBy[lease.WorkspaceID] == 0 {
		delete(p.usedBy, lease.WorkspaceID)
	}
}

func (p *pool) load() schedule.Load {
	p.mu.Lock()
	defer p.mu.Unlock()
	load := schedule.Load{Slots: slots, Used: p.used, UsedSlow: p.usedSlow, UsedBy: map[string]int{}}
	for workspaceID, used := range p.usedBy {
		if used >= notableUse {
			load.UsedBy[workspaceID] = used
		}
	}
	return load
}
