package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/breaker"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/destination"
	"github.com/postrider-dev/postrider/dispatcher-svc/internal/store"
	"github.com/postrider-dev/postrider/internal/keyring"
)

func TestDiagnoseNamesWhatStoppedALease(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	later := now.Add(time.Second)
	type facts struct {
		job

		row     store.Waiting
		pending bool
		health  breaker.Health
	}
	for name, c := range map[string]struct {
		change func(*facts)
		want   obstacle
	}{
		"a lost race":             {func(*facts) {}, outdated},
		"no longer pending":       {func(f *facts) { f.pending, f.to.Removed = false, true }, notPending},
		"removed while paused":    {func(f *facts) { f.to.Removed, f.to.Paused = true, true }, unwanted},
		"changed while paused":    {func(f *facts) { f.to.Generation, f.to.Paused = 1, true }, unwanted},
		"paused":                  {func(f *facts) { f.to.Paused, f.health.CooldownUntil = true, now }, waiting},
		"lapsed":                  {func(f *facts) { f.to.Lapsed = true }, waiting},
		"an unreadable secret":    {func(f *facts) { f.to.Unusable = keyring.ErrUnreadable }, unusable},
		"a missing event":         {func(f *facts) { f.event = nil }, unwanted},
		"not due, so no probe":    {func(f *facts) { f.row.DueAt, f.health.CooldownUntil = later, now }, early},
		"in a cooldown":           {func(f *facts) { f.health.CooldownUntil = later }, coolingDown},
		"another holds the probe": {func(f *facts) { f.health.CooldownUntil, f.health.ProbeUntil = now, later }, coolingDown},
		"the cooldown is over":    {func(f *facts) { f.health.CooldownUntil = now }, probeDue},
		"the last probe lapsed":   {func(f *facts) { f.health.CooldownUntil, f.health.ProbeUntil = now, now }, probeDue},
		"old limits, so no probe": {func(f *facts) { f.to.Position, f.health.CooldownUntil = 1, now }, outdated},
	} {
		f := facts{job: job{to: &destination.Destination{}, event: &delivery.Event{}}, pending: true}
		f.row.DueAt = now
		c.change(&f)
		assert.Equal(t, c.want, diagnose(f.job, f.row, f.pending, f.health, now), name)
	}
}
