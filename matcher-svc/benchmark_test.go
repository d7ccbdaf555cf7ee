package matcher_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// BenchmarkPublish has about 64 publishers send 1 KiB events that each match one subscription.
func BenchmarkPublish(b *testing.B) {
	event := order("acme", "")
	event.Data = []byte(`{"a":"` + strings.Repeat("x", 1016) + `"}`)
	for _, size := range []int{1, 100} {
		b.Run(fmt.Sprint("events=", size), func(b *testing.B) {
			f := newFixture(b)
			f.feed.put(subscription("wh_1", "acme", "*"))
			events := slices.Repeat([]*postriderv1.PublishRequest{event}, size)
			b.SetParallelism(64 / runtime.GOMAXPROCS(0))
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					_, err := f.publishBatch(events...)
					assert.NoError(b, err)
				}
			})
			b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
