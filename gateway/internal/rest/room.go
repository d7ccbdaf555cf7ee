package rest

import (
	"errors"
	"io"

	"golang.org/x/sync/semaphore"
)

// maxBytesInFlight bounds the requests that the gateway holds at once.
const maxBytesInFlight = 256 << 20

var errNoRoom = errors.New("no room")

// booking is one request's share of the gateway's memory. It grows as the body arrives,
// so that a caller cannot hold room merely by announcing a large one.
type booking struct {
	room *semaphore.Weighted
	body io.Reader
	held int64
}

func (b *booking) take(bytes int) bool {
	if !b.room.TryAcquire(int64(bytes)) {
		return false
	}
	b.held += int64(bytes)
	return true
}

func (b *booking) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if !b.take(n) {
		return n, errNoRoom
	}
	return n, err
}

func (b *booking) release() { b.room.Release(b.held) }
