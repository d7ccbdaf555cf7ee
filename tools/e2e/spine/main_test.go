// Package spine tests how published events are kept apart by workspace: in their audience and in their turn.
package spine

import (
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
