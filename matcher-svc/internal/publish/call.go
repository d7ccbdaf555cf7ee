package publish

import (
	"fmt"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// route is the way that a call came in. Derived ids depend on its value.
type route string

const (
	singleRoute   route = "events"
	batchRoute    route = "events/batch"
	announceRoute route = "announce"
)

// refuse puts the place of the call's i-th event before a refusal that starts with one of its fields.
func (r route) refuse(i int, refusal *fault.Error) error {
	if r == batchRoute {
		refusal.Detail = fmt.Sprintf("events[%d].%s", i, refusal.Detail)
	}
	return refusal
}

// call is one valid request. Its events are accepted or refused together.
type call struct {
	route  route
	events []*event
	// bytes is the size of all the events' data.
	bytes int
	// skipsErased passes over the events of a workspace that is gone, which would otherwise refuse the others' too.
	skipsErased bool
	// abandoned is closed when the caller stops waiting.
	abandoned <-chan struct{}
	answered  chan answer
}

// answer is a result for each event of a call, or why none of them was accepted.
type answer struct {
	results []*postriderv1.PublishResponse
	err     error
}

func newCall(via route, idempotencyKey string, requests []*postriderv1.PublishRequest) (*call, error) {
	c := &call{route: via, events: make([]*event, len(requests)), answered: make(chan answer, 1)}
	for i, req := range requests {
		if refusal := validate(req); refusal != nil {
			return nil, via.refuse(i, refusal)
		}
		id := req.GetId()
		if id == "" && idempotencyKey != "" {
			id = deriveID(idempotencyKey, via, i)
		}
		c.events[i] = newEvent(req, id)
		c.bytes += len(req.GetData())
	}
	return c, nil
}

// audience is the one whose turn the call takes.
func (c *call) audience() string { return c.events[0].audience }

func (c *call) isAbandoned() bool {
	select {
	case <-c.abandoned:
		return true
	default:
		return false
	}
}
