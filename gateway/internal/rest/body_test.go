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

func TestABodyOverTheMemoryLimitIsRefusedUntilAnotherEnds(t *testing.T) {
	t.Parallel()
	const size = 100_000
	memory := semaphore.NewWeighted(2*service.CallOverhead + size + size/2)
	read := func() (*reservation, *fault.Error) {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size)))
		reserved := &reservation{memory: memory, body: r.Body}
		return reserved, readBody(r, reserved, new(bytes.Buffer))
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
