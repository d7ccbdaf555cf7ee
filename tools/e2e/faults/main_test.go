//go:build linux

package faults

import (
	"flag"
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the faults of the random sequences")
	count  = flag.Int("faults", 5, "how many faults to inject in random sequences")
	singly = flag.Bool("singly", false, "also inject every kind of fault by itself, and the long ones")
)

func TestMain(m *testing.M) { fleet.Main(m) }
