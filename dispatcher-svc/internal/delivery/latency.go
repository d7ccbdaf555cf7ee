package delivery

import (
	"math"
	"time"
)

// LatencyBucket rounds a duration up to one of four steps per doubling, in
// milliseconds. Coarse steps keep the metrics small however many deliveries there are.
func LatencyBucket(d time.Duration) int {
	milliseconds := max(1, float64(d)/float64(time.Millisecond))
	return int(math.Ceil(math.Exp2(math.Ceil(4*math.Log2(milliseconds)) / 4)))
}
