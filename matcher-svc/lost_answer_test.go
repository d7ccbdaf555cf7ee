package matcher_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

// loseAnswerTo puts a proxy before Postgres, for the replicas that start from now on. In
// place of the first answer to a statement with the marker, it calls meanwhile and cuts the connection.
func (f *fixture) loseAnswerTo(marker string, meanwhile func()) {
	address, err := url.Parse(f.config.PostgresURL)
	require.NoError(f.t, err)
	target, listener := address.Host, f.listen()
	address.Host = listener.Addr().String()
	f.config.PostgresURL = address.String()

	var lost atomic.Bool
	forward := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		var marked atomic.Bool
		go func() {
			defer server.Close()
			_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
				marked.Store(bytes.Contains(p, []byte(marker)) && !lost.Swap(true))
				return server.Write(p)
			}), client)
		}()
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			if marked.Load() {
				meanwhile()
				return 0, errors.New("cut")
			}
			return client.Write(p)
		}), server)
	}
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			forwarding.Go(func() { forward(client) })
		}
	})
	f.t.Cleanup(func() {
		require.NoError(f.t, listener.Close())
		forwarding.Wait()
	})
}

func TestABatchWhoseAnswerIsLostWhileABackfillPassesIsStoredOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.stop()
	committed, passed := make(chan struct{}), make(chan struct{})
	f.loseAnswerTo("marker", func() {
		close(committed)
		<-passed
	})
	client := postriderv1.NewPublishServiceClient(f.dial(f.startReplica(), publisherKey))

	var result *postriderv1.PublishResponse
	var publisher errgroup.Group
	publisher.Go(func() (err error) {
		result, err = client.Publish(t.Context(), carrying(order("acme", ""), `{"marker":1}`))
		return err
	})
	<-committed
	f.feed.put(f.savedSearch("search", `{}`))
	f.awaitBackfills()
	close(passed)

	require.NoError(t, publisher.Wait())
	require.False(t, result.GetDuplicate())
	require.Equal(t, []string{result.GetId()}, f.sentTo("search"))
	require.Equal(t, 1, f.count("events"))
}
