//go:build unix

package index

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"quamina.net/go/quamina"

	"github.com/postrider-dev/postrider/internal/filter"
)

// There are enough different events that what they match does not stay in the processor's cache.
const (
	benchmarkEvents = 20_000
	eventBytes      = 1024
)

// BenchmarkEquality has two-field equality filters, of which each event matches one.
func BenchmarkEquality(b *testing.B) {
	for _, size := range []int{10_000, 100_000, 1_000_000} {
		events := eventsOf(func(random *rand.Rand) string {
			i := random.IntN(size)
			return fmt.Sprintf(`"customer":"c%d","region":"r%d"`, i, i%50)
		})
		b.Run(fmt.Sprintf("postrider/%d", size), func(b *testing.B) {
			measure(b, events, 1, func() func([]byte) int {
				return indexOf(b, size, func(i int) string { return fmt.Sprintf(`{"customer":"c%d","region":"r%d"}`, i, i%50) })
			})
		})
		b.Run(fmt.Sprintf("quamina/%d", size), func(b *testing.B) {
			measure(b, events, 1, func() func([]byte) int {
				return quaminaOf(b, size, func(i int) string { return fmt.Sprintf(`{"customer":["c%d"],"region":["r%d"]}`, i, i%50) })
			})
		})
	}
}

// BenchmarkMixed has equal shares of equality, $in, range and word filters, all with one condition
// in common. At every size an event matches ten: two, three, three and two of those kinds.
func BenchmarkMixed(b *testing.B) {
	for _, size := range []int{10_000, 100_000, 1_000_000} {
		share := size / 4
		events := eventsOf(func(random *rand.Rand) string {
			return fmt.Sprintf(`"country":"US","buyer":{"id":%d},"skill":"s%d","budget":%d.5,"title":"Senior w%d developer for a w%d project"`,
				random.IntN(share/2), random.IntN(share), 10*(2+random.IntN(share-2)), random.IntN(share/2), share/2+random.IntN(share/2))
		})
		b.Run(fmt.Sprintf("postrider/%d", size), func(b *testing.B) {
			measure(b, events, 10, func() func([]byte) int {
				return indexOf(b, size, func(i int) string {
					n := i / 4 * 7919 % share // Neighbours in value are not neighbours in memory.
					return `{"country":"US",` + [...]string{
						fmt.Sprintf(`"buyer.id":%d}`, n/2),
						fmt.Sprintf(`"skill":{"$in":["s%d","s%d","s%d"]}}`, n, (n+1)%share, (n+2)%share),
						fmt.Sprintf(`"budget":{"$gte":%d,"$lt":%d}}`, 10*n, 10*n+30),
						fmt.Sprintf(`"title":{"$text":"developer W%d"}}`, n),
					}[i%4]
				})
			})
		})
	}
}

// eventsOf puts the given members in the middle of 1 KiB of others.
func eventsOf(members func(*rand.Rand) string) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	padding := strings.Repeat("some text ", eventBytes)
	events := make([][]byte, benchmarkEvents)
	for i := range events {
		event := fmt.Appendf(nil, `{"id":%d,"posted_at":"2026-03-01T12:00:00Z","tags":["remote","urgent"],"client":{"name":"Acme","rating":4.5},`, random.Int64())
		for field := range 10 {
			event = fmt.Appendf(event, `"field_%d":"value %d of the event",`, field, field)
		}
		event = fmt.Appendf(event, `%s,"verified":true,"proposals":12,"description":"`, members(random))
		events[i] = fmt.Appendf(event, `%s"}`, padding[:eventBytes-len(event)-2])
	}
	return events
}

// indexOf files ten subscriptions to a workspace, from text as the change feed has it.
func indexOf(b *testing.B, size int, filterOf func(int) string) func([]byte) int {
	x := New()
	for i := range size {
		f, err := filter.ParseStored([]byte(filterOf(i)))
		if err != nil {
			b.Fatal(err)
		}
		x.Put(&Subscription{ID: fmt.Sprintf("wh_%026d", i), WorkspaceID: fmt.Sprintf("ws_%026d", i/10), Events: []string{"job.posted"}, Filter: f})
	}
	return func(data []byte) int { return len(x.Match(Event{Audience: Broadcast, Type: "job.posted", Data: data})) }
}

func quaminaOf(b *testing.B, size int, patternOf func(int) string) func([]byte) int {
	q, err := quamina.New()
	require.NoError(b, err)
	for i := range size {
		if err := q.AddPattern(i, patternOf(i)); err != nil {
			b.Fatal(err)
		}
	}
	return func(data []byte) int {
		matches, err := q.MatchesForEvent(data)
		if err != nil {
			b.Fatal(err)
		}
		return len(matches)
	}
}

// measure builds a matcher and runs the events through it. CPU time is user time, with the
// garbage collector's. It depends less than the clock on what else the machine does.
func measure(b *testing.B, events [][]byte, matches int, build func() func([]byte) int) {
	heapBefore := liveHeap()
	start, cpuStart := time.Now(), cpuTime(b)
	match := build()
	buildTime, buildCPU := time.Since(start), cpuTime(b)-cpuStart
	heap := liveHeap() - heapBefore

	var received []byte
	cpuStart = cpuTime(b)
	for i := 0; b.Loop(); i++ {
		// The copy stands for receiving the event, which leaves its bytes in the cache.
		received = append(received[:0], events[i%len(events)]...)
		if got := match(received); got != matches {
			b.Fatalf("event %d has %d matches, not %d", i, got, matches)
		}
	}
	b.ReportMetric(float64(cpuTime(b)-cpuStart)/float64(b.N), "cpu-ns/op")
	b.ReportMetric(heap/1e6, "heap-MB")
	b.ReportMetric(buildTime.Seconds(), "build-s")
	b.ReportMetric(buildCPU.Seconds(), "build-cpu-s")
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano())
}
