package rest

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/service"
)

func TestABodyThatFindsNoRoomIsRefusedUntilAnotherEnds(t *testing.T) {
	t.Parallel()
	const size = 100_000
	room := semaphore.NewWeighted(2*service.CallOverhead + size + size/2)
	read := func() (*booking, *fault.Error) {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size)))
		booked := &booking{room: room, body: r.Body}
		return booked, readBody(r, booked, new(bytes.Buffer))
	}
	first, refusal := read()
	require.Nil(t, refusal)
	second, refusal := read()
	assert.Equal(t, service.Overloaded(), refusal)

	first.release()
	second.release()
	_, refusal = read()
	assert.Nil(t, refusal)
}
