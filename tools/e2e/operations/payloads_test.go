package operations_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestOfOneBatchOnlyThePayloadOfTheSlowDeliveryIsStoredTwice(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	slow, quick := pr.Workspace(rig.JSON{"profile": "patient"}), pr.Workspace()
	slow.Subscribe(pr.Receiver(rig.Hang).URL)
	quick.Subscribe(pr.Receiver().URL)
	quick.AwaitDelivery(quick.Publish(`{}`), "delivered")

	pr.Publisher().Post("/v1/events/batch", rig.Batch(
		slow.Event(`{}`, rig.JSON{"id": "batch-slow"}), quick.Event(`{"z": 1.0}`, rig.JSON{"id": "batch-quick"}),
	)).Expect(http.StatusAccepted)
	delivered := quick.AwaitDelivery("batch-quick", "delivered")
	matcher := openDatabase(t, pr, stack.Matcher)
	rig.Await(t, func() error {
		var rows int
		require.NoError(t, matcher.QueryRowContext(t.Context(), `SELECT count(*) FROM matcher.outbox`).Scan(&rows))
		if rows > 0 {
			return fmt.Errorf("%d rows are not acknowledged", rows)
		}
		return nil
	})

	var copied string
	require.NoError(t, openDatabase(t, pr, stack.Dispatcher).QueryRowContext(t.Context(),
		`SELECT string_agg(id, ' ') FROM dispatcher.events WHERE id LIKE 'batch-%' AND data IS NOT NULL`).Scan(&copied))
	assert.Equal(t, "batch-slow", copied)
	assert.Equal(t, `{"z": 1.0}`, quick.Get("/v1/webhook-deliveries/"+delivered.Get("id").String()).Expect(http.StatusOK).Get("data").Raw)
}
