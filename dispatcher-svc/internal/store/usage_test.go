package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

func TestADeliveryCancelledBeforeItBeganDoesNotPayForItsEvent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.match("sub")
	share := Share{WorkspaceID: first.WorkspaceID, EventKey: first.EventKey}

	for i, step := range []struct {
		status    delivery.Status
		code      string
		decisions map[Share]bool
		used      int64
	}{
		{delivery.Cancelled, delivery.CodeSubscriptionRemoved, map[Share]bool{}, 0},
		{delivery.Failed, delivery.CodeQuotaExceeded, map[Share]bool{share: false}, 0},
		{delivery.Pending, "", map[Share]bool{share: true}, 1},
		{delivery.Pending, "", map[Share]bool{share: true}, 1},
	} {
		match := *first
		match.Key += int64(i)
		match.SubscriptionID, match.Status, match.ErrorCode = delivery.ID(match.Key), step.status, step.code
		r.mustInsert(&match)

		decisions, err := r.QuotaDecisions(t.Context(), []Share{share})
		require.NoError(t, err)
		assert.Equal(t, step.decisions, decisions, "step %d", i)
		used, err := r.AddUsage(t.Context(), r.now.Add(time.Minute), 0, share.WorkspaceID)
		require.NoError(t, err)
		assert.Equal(t, step.used, used[share.WorkspaceID], "step %d", i)
	}
}
