package bench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"
)

// Figure is a measurement that is not a rate of deliveries. Less is better.
type Figure struct {
	Scenario string  `json:"scenario"`
	Name     string  `json:"name"`
	Value    float64 `json:"figure"`
	Unit     string  `json:"unit"`
	// Target is the most that Value should be at the default sizes, or nil.
	Target *float64 `json:"target"`
}

func inSeconds(name string, d time.Duration) Figure {
	return Figure{Name: name, Value: d.Seconds(), Unit: "s"}
}

func inMilliseconds(name string, d time.Duration) Figure {
	return Figure{Name: name, Value: 1e3 * d.Seconds(), Unit: "ms"}
}

func inMegabytes(name string, bytes uint64) Figure {
	return Figure{Name: name, Value: float64(bytes) / 1e6, Unit: "MB"}
}

// atMost sets the target, in the figure's unit.
func (f Figure) atMost(target float64) Figure {
	f.Target = &target
	return f
}

// percentile takes the nearest rank. There must be at least one sample.
func percentile(samples []time.Duration, p float64) time.Duration {
	rank := int(math.Ceil(p * float64(len(samples)) / 100))
	return slices.Sorted(slices.Values(samples))[rank-1]
}

func writeFigures(table io.Writer, figures []Figure) {
	fmt.Fprintln(table, "SCENARIO\tMEASURE\t  FIGURE\tTARGET")
	for _, f := range figures {
		var target string
		if f.Target != nil {
			target = fmt.Sprintf("at most %g %s", *f.Target, f.Unit)
			if f.Value > *f.Target {
				target += ": missed"
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%8.1f %s\t%s\n", f.Scenario, f.Name, f.Value, f.Unit, target)
	}
}
