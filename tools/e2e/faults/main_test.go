//go:build linux

package faults

import (
	"flag"
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
)

var (
	seed  = flag.Uint64("seed", 1, "chooses the faults of the random sequences")
	count = flag.Int("faults", 5, "how many faults to inject in random sequences")
	slow  = flag.Bool("slow", false, "also strike the gaps that wait out a lease")
)

func TestMain(m *testing.M) { fleet.Main(m) }
