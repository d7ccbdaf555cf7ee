package service

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC's own pool has no size between 32 KiB and 1 MiB, so a batch of 100 KiB would hold, and
// clear, a megabyte on each side. The pool may be replaced only during initialisation.
func init() {
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 32<<10, 64<<10, 128<<10, 256<<10, 512<<10, 1<<20))
}

// minHeapGoal is how large the heap may grow between collections, however little of it is live. A service's
// live heap is a few megabytes, and would otherwise be collected many times a second under load.
// Raising GOGC instead would multiply the memory of a matcher that holds a million filters.
const minHeapGoal = 96 << 20

// ReserveHeadroom keeps the process's heap goal at minHeapGoal or above, unless GOGC is set.
var ReserveHeadroom = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		adjustHeapGoal(struct{}{})
	}
})

// adjustHeapGoal runs after each collection, as the cleanup of an object that nothing refers to.
func adjustHeapGoal(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	// The runtime's own least goal is 4 MiB, times the percentage.
	live := max(samples[0].Value.Uint64()+samples[1].Value.Uint64(), 4<<20)
	debug.SetGCPercent(max(100, int(100*minHeapGoal/live)-100))
	runtime.AddCleanup(new(*byte), adjustHeapGoal, struct{}{})
}
