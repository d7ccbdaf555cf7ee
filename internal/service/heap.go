package service

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC's own pool has no size between 32 KiB and 1 MiB, so a batch of 100 KiB would hold, and
// clear, a megabyte on each side. The pool may be replaced only during initialisation.
func init() {
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 32<<10, 64<<10, 128<<10, 256<<10, 512<<10, 1<<20))
}

// headroom is never touched, so it takes no memory, but the collector counts it as live. A service's
// heap is a few megabytes, and without this it would be collected many times a second under load.
// Raising GOGC instead would multiply the memory of a matcher that holds a million filters.
var headroom []byte

// ReserveHeadroom lets the process's heap grow by 24 MiB more between collections.
func ReserveHeadroom() {
	if headroom == nil {
		headroom = make([]byte, 24<<20)
	}
}
