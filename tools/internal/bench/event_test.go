package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/apijson"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestEveryEventOfABatchHasItsNumberAndTheStatedSize(t *testing.T) {
	t.Parallel()
	for _, first := range []int{0, 950, 123_456_789} {
		var request postriderv1.PublishBatchRequest
		require.NoError(t, apijson.Unmarshal(newRenderer("ws", batch).request(first), &request))
		require.Len(t, request.GetEvents(), 100)
		for i, event := range request.GetEvents() {
			assert.Len(t, event.GetData(), eventBytes)
			number, ok := eventNumber(event.GetData())
			assert.True(t, ok)
			assert.Equal(t, first+i, number)
		}
	}
}
