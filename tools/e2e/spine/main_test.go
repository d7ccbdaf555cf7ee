// Package spine tests the main job through all five services: an event goes in and a signed webhook comes out.
package spine

import (
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
