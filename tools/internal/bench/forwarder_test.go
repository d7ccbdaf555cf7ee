package bench

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestTheForwarderDelaysAnswersAndCountsOnlyRoundTrips(t *testing.T) {
	t.Parallel()
	const delay = 5 * time.Millisecond
	listener, err := net.Listen("tcp", stack.AnyPort)
	require.NoError(t, err)
	defer listener.Close()
	f, err := startForwarder("tcp://"+listener.Addr().String(), delay)
	require.NoError(t, err)
	client, err := net.Dial("tcp", strings.TrimPrefix(f.url, "tcp://"))
	require.NoError(t, err)
	defer client.Close()
	store, err := listener.Accept()
	require.NoError(t, err)
	defer store.Close()
	send := func(from, to net.Conn, text string) {
		_, err := io.WriteString(from, text)
		require.NoError(t, err)
		got := make([]byte, len(text))
		_, err = io.ReadFull(to, got)
		require.NoError(t, err)
		require.Equal(t, text, string(got))
	}

	for range 3 {
		send(client, store, "a request")
		send(client, store, "another in the same pipeline")
		started := time.Now()
		send(store, client, "the answers")
		assert.GreaterOrEqual(t, time.Since(started), delay)
		send(store, client, "a notification")
	}
	assert.EqualValues(t, 3, f.roundTrips.Load())

	require.NoError(t, f.stop())
	_, err = client.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
