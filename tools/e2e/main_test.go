// The end-to-end tests use all five services together, as customers and operators do.
// Package rig explains how to write one.
package e2e_test

import (
	"testing"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
