package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/dispatcher-svc/internal/delivery"
)

func TestAPendingDeliveryNamesItsLongestWait(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	past, soon, late := now.Add(-time.Minute), now.Add(time.Minute), now.Add(time.Hour)
	for name, c := range map[string]struct {
		to              delivery.Destination
		dueAt, cooldown time.Time
		want            string
	}{
		"due":                         {dueAt: now, want: "capacity"},
		"not due":                     {dueAt: soon, want: "retry"},
		"due during a cooldown":       {dueAt: soon, cooldown: late, want: "cooldown"},
		"due after a cooldown":        {dueAt: late, cooldown: soon, want: "retry"},
		"behind a probe":              {dueAt: now, cooldown: past, want: "cooldown"},
		"paused":                      {to: delivery.Destination{Paused: true}, dueAt: late, cooldown: soon, want: "paused"},
		"paused on a plan that ended": {to: delivery.Destination{Paused: true, Lapsed: true}, dueAt: now, want: "lapsed"},
	} {
		assert.Equal(t, c.want, waitingFor(c.dueAt, &c.to, delivery.Health{CooldownUntil: c.cooldown}, now), name)
	}
}
