package rig

import "testing"

// Run runs a subtest on the same Postrider, which saves starting another. Such
// subtests take turns, so each may move the clock; the clock never moves back.
func (r *PrivateRig) Run(name string, test func(t *testing.T, pr *PrivateRig)) {
	r.t.Helper()
	r.t.Run(name, func(t *testing.T) { test(t, &PrivateRig{Rig: newRig(t, r.installation), Clock: r.Clock}) })
}
