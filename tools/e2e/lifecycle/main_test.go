// These tests follow a subscription through its life: changes, rotation, outages and recovery.
package lifecycle_test

import (
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
