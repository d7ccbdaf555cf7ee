package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestALargeFanOutDoesNotStarveAnotherWorkspace(t *testing.T) {
	t.Parallel()
	const subscriptions, events, batch = 20, 1000, 300
	pr := rig.Private(t, rig.Settings{})
	large, small, rx := pr.Workspace(), pr.Workspace(), pr.Receiver()
	for range subscriptions {
		large.Subscribe(rx.URL, rig.JSON{"max_concurrency": 8})
	}
	small.Subscribe(rx.URL + "/small")

	// All of the fan-out is in line before the batch.
	pr.Restart(stack.Dispatcher, func() {
		large.PublishMany(events)
		small.PublishMany(batch)
	})

	var overtakenBy int
	rig.Await(t, func() error {
		arrived := 0
		for position, request := range rx.Requests() {
			if strings.HasSuffix(request.URI, "/small") {
				arrived++
				overtakenBy = position + 1 - arrived
			}
		}
		if arrived < batch {
			return fmt.Errorf("%d of the batch have arrived", arrived)
		}
		return nil
	})
	assert.Less(t, overtakenBy, subscriptions*events/2)
}
