package bench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"
)

// Figure is a measurement that has no baseline of direct POSTs.
type Figure struct {
	Scenario string  `json:"scenario"`
	Name     string  `json:"name"`
	Value    float64 `json:"figure"`
	Unit     string  `json:"unit"`
	// The target at the default sizes, if there is one.
	AtMost  float64 `json:"at_most,omitzero"`
	AtLeast float64 `json:"at_least,omitzero"`
}

func inSeconds(name string, d time.Duration) Figure {
	return Figure{Name: name, Value: d.Seconds(), Unit: "s"}
}

func inMilliseconds(name string, d time.Duration) Figure {
	return Figure{Name: name, Value: 1e3 * d.Seconds(), Unit: "ms"}
}

func inMegabytes(name string, megabytes float64) Figure {
	return Figure{Name: name, Value: megabytes, Unit: "MB"}
}

func inPercent(name string, fraction float64) Figure {
	return Figure{Name: name, Value: 100 * fraction, Unit: "%"}
}

func (f Figure) atMost(target float64) Figure {
	f.AtMost = target
	return f
}

func (f Figure) atLeast(target float64) Figure {
	f.AtLeast = target
	return f
}

// verdict states the target, and whether it was missed.
func (f Figure) verdict() string {
	bound, target, missed := "at most", f.AtMost, f.Value > f.AtMost
	if f.AtLeast != 0 {
		bound, target, missed = "at least", f.AtLeast, f.Value < f.AtLeast
	}
	if target == 0 {
		return ""
	}
	text := fmt.Sprintf("%s %g %s", bound, math.Round(10*target)/10, f.Unit)
	if missed {
		text += ": missed"
	}
	return text
}

// percentile takes the nearest rank. There must be at least one sample.
func percentile(samples []time.Duration, p float64) time.Duration {
	rank := int(math.Ceil(p * float64(len(samples)) / 100))
	return slices.Sorted(slices.Values(samples))[rank-1]
}

func writeFigures(table io.Writer, figures []Figure) {
	fmt.Fprintln(table, "SCENARIO\tMEASURE\t  FIGURE\tTARGET")
	for _, f := range figures {
		fmt.Fprintf(table, "%s\t%s\t%8.1f %s\t%s\n", f.Scenario, f.Name, f.Value, f.Unit, f.verdict())
	}
}
