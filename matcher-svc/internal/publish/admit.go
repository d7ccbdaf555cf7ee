package publish

import (
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/matcher-svc/internal/view"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// accepted is an event that is new, on its way into the database.
type accepted struct {
	*event
	result   *postriderv1.PublishResponse
	revision *peerv1.Revision
	// offset is the event's key, counted from its batch's first. Its matches have the keys that follow.
	offset int64
	// position is where the view stood in the feed when the event was matched.
	position int64
}

// admission decides, call by call, which events of a batch are new.
type admission struct {
	hasAudience func(audience string) bool
	schemas     view.Schemas
	// backlogged refuses an audience whose matches are not being taken fast enough.
	backlogged func(audience string) *fault.Error
	// taken holds the batch's identities that are stored, or belong to an event in fresh.
	taken map[identity]fingerprint
	fresh []*accepted
}

// admit answers a call, and adds its new events to fresh. A refused call leaves no trace.
func (a *admission) admit(c *call) answer {
	before := len(a.fresh)
	results := make([]*postriderv1.PublishResponse, len(c.events))
	for i, e := range c.events {
		duplicate, refusal := a.check(c, e)
		if refusal != nil {
			for _, withdrawn := range a.fresh[before:] {
				delete(a.taken, withdrawn.identity)
			}
			a.fresh = a.fresh[:before]
			return answer{err: c.route.refuse(i, refusal)}
		}
		results[i] = &postriderv1.PublishResponse{Id: e.id, Duplicate: duplicate}
		if !duplicate {
			a.taken[e.identity] = e.fingerprint
			a.fresh = append(a.fresh, &accepted{event: e, result: results[i]})
		}
	}
	return answer{results: results}
}

func (a *admission) check(c *call, e *event) (duplicate bool, refusal *fault.Error) {
	earlier, taken := a.taken[e.identity]
	switch {
	case !a.hasAudience(e.audience) && c.skipsErased:
		return true, nil
	case !a.hasAudience(e.audience):
		return false, fault.New(fault.NotFound, "workspace_id: there is no workspace %q", e.audience)
	case c.route == announceRoute:
		return taken, nil
	case !taken:
		e.checkSchema(a.schemas)
		if refusal := e.schemaResult.refusal(e.sent.GetType()); refusal != nil {
			return false, refusal
		}
		return false, a.backlogged(e.audience)
	case earlier == e.fingerprint:
		return true, nil
	case e.sent.Id == nil:
		return false, fault.New(fault.Conflict, "id: the Idempotency-Key gives %q, which a different event has; use a new key for a new event", e.id)
	default:
		return false, fault.New(fault.Conflict, "id: a different event has the id %q; send the same fields again, or use a new id", e.id)
	}
}
