package bench

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const (
	forwardBufferBytes = 64 << 10
	// maxHeldReads bounds the memory of one connection's delayed answers.
	maxHeldReads = 256
)

// forwarder relays loopback connections to a store, delays the store's answers, and counts round trips.
type forwarder struct {
	// url is the store's, with the forwarder's address.
	url    string
	target string
	delay  time.Duration
	// roundTrips counts each time that a client starts to send, on a new connection or after an
	// answer. So a pipeline counts once, and a notification from the store does not count.
	roundTrips atomic.Int64

	cancel  context.CancelFunc
	running sync.WaitGroup
}

func startForwarder(storeURL string, delay time.Duration) (*forwarder, error) {
	address, err := url.Parse(storeURL)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", stack.AnyPort)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	f := &forwarder{target: address.Host, delay: delay, cancel: cancel}
	address.Host = listener.Addr().String()
	f.url = address.String()
	f.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			f.running.Go(func() { f.relay(ctx, client) })
		}
	})
	return f, nil
}

// stop closes every connection, and waits for the relays to end.
func (f *forwarder) stop() error {
	f.cancel()
	f.running.Wait()
	return nil
}

// heldRead is a part of an answer, and the time at which the client may have it.
type heldRead struct {
	data []byte
	due  time.Time
}

// relay serves one connection until either side closes it, or ctx ends.
func (f *forwarder) relay(ctx context.Context, client net.Conn) {
	store, err := new(net.Dialer).DialContext(ctx, "tcp", f.target)
	if err != nil {
		_ = client.Close()
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _, _ = client.Close(), store.Close() })

	var awaitingAnswer atomic.Bool
	f.running.Go(func() {
		defer hangUp()
		readEach(client, func(data []byte) error {
			if !awaitingAnswer.Swap(true) {
				f.roundTrips.Add(1)
			}
			_, err := store.Write(data)
			return err
		})
	})

	// Reading goes on while earlier parts are held, so that a long answer is delayed only once.
	held := make(chan heldRead, maxHeldReads)
	f.running.Go(func() {
		defer close(held)
		readEach(store, func(data []byte) error {
			held <- heldRead{data: bytes.Clone(data), due: time.Now().Add(f.delay)}
			return nil
		})
	})
	for part := range held {
		time.Sleep(time.Until(part.due))
		awaitingAnswer.Store(false)
		if _, err := client.Write(part.data); err != nil {
			hangUp() // ends the reader, which closes held
		}
	}
}

// readEach passes on what it reads, until reading or handle fails. data is valid only during the call.
func readEach(conn net.Conn, handle func(data []byte) error) {
	buffer := make([]byte, forwardBufferBytes)
	for {
		n, err := conn.Read(buffer)
		if err != nil || handle(buffer[:n]) != nil {
			return
		}
	}
}
