// These tests cover matching by content: filters, saved searches, imports and the validity of an event's source.
package matching_test

import (
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
