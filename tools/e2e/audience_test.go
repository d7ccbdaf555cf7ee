package e2e_test

import (
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestTheWorkspaceHeaderMustAgreeWithTheAudience(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	ws, other := pr.Workspace(), pr.Workspace()
	operator := pr.Operator.With("Postrider-Workspace", ws.ID)
	broadcast := rig.JSON{"type": rig.Unique("news"), "broadcast": true, "data": rig.JSON{}}

	operator.Post("/v1/events", other.Event(`{}`)).Problem(400, "invalid_request", "Postrider-Workspace")
	operator.Post("/v1/events", broadcast).Problem(400, "invalid_request", "Postrider-Workspace")
	operator.Post("/v1/events/batch", rig.Batch(ws.Event(`{}`), other.Event(`{}`))).Problem(400, "invalid_request", "events[1]")
	operator.Post("/v1/events", ws.Event(`{}`)).Expect(202)
}
