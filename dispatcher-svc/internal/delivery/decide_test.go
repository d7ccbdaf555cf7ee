package delivery

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/internal/profile"
)

func TestDecideNamesWhatStandsInADeliverysWay(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	later, latest := now.Add(time.Second), now.Add(time.Hour)
	send, probe := Decision{Action: Send}, Decision{Probe, WaitCooldown}
	for name, c := range map[string]struct {
		to    Destination
		facts Facts
		want  Decision
	}{
		"nothing":                 {Destination{}, Facts{DueAt: now, ExpiresAt: later}, send},
		"removed while paused":    {Destination{Removed: true, Paused: true}, Facts{}, Decision{Cancel, CodeSubscriptionRemoved}},
		"changed while paused":    {Destination{Generation: 1, Paused: true}, Facts{}, Decision{Cancel, CodeSubscriptionChanged}},
		"matched after a change":  {Destination{Generation: 1}, Facts{Generation: 2}, send},
		"test mode":               {Destination{TestMode: true}, Facts{}, Decision{Cancel, CodeTestMode}},
		"superseded":              {Destination{}, Facts{Superseded: true}, Decision{Cancel, CodeSourceChanged}},
		"erased":                  {Destination{Paused: true}, Facts{Erased: true}.WithEvent(nil), Decision{Cancel, CodeEventErased}},
		"expired":                 {Destination{}, Facts{}.WithEvent(&Event{ExpiresAt: now}), Decision{Cancel, CodeSourceExpired}},
		"a missing event":         {Destination{}, Facts{}.WithEvent(nil), Decision{Cancel, CodeSourceExpired}},
		"data out of reach":       {Destination{}, Facts{}.WithEvent(&Event{}), Decision{Wait, WaitData}},
		"paused":                  {Destination{Paused: true}, Facts{Health: Health{CooldownUntil: now}}, Decision{Wait, WaitPaused}},
		"lapsed":                  {Destination{Lapsed: true, Paused: true}, Facts{}, Decision{Wait, WaitLapsed}},
		"an unreadable secret":    {Destination{Unusable: errors.New("lost key")}, Facts{}, Decision{Wait, WaitUnusable}},
		"not due, so no probe":    {Destination{}, Facts{DueAt: later, Health: Health{CooldownUntil: now}}, Decision{Wait, WaitRetry}},
		"in a cooldown":           {Destination{}, Facts{DueAt: later, Health: Health{CooldownUntil: latest}}, Decision{Wait, WaitCooldown}},
		"another holds the probe": {Destination{}, Facts{Health: Health{CooldownUntil: now, ProbeUntil: later}}, Decision{Wait, WaitCooldown}},
		"the cooldown is over":    {Destination{}, Facts{Health: Health{CooldownUntil: now}}, probe},
		"the last probe lapsed":   {Destination{}, Facts{Health: Health{CooldownUntil: now, ProbeUntil: now}}, probe},
		"waiting for its turn":    {Destination{}, Facts{DueAt: InLine, Health: Health{CooldownUntil: now}}, Decision{Wait, WaitOrder}},
		"overtaken by a replay":   {Destination{}, Facts{Behind: true}, Decision{Wait, WaitOrder}},
		"expired in a line":       {Destination{}, Facts{DueAt: InLine, ExpiresAt: now}, Decision{Cancel, CodeSourceExpired}},
		"nobody pulls it":         {Destination{Type: profile.DestinationPull}, Facts{}, Decision{Wait, WaitPull}},
		"a consumer pulls it":     {Destination{Type: profile.DestinationPull}, Facts{Pulling: true}, send},
		"resumed in a cooldown":   {Destination{Epoch: 1}, Facts{Health: Health{CooldownUntil: later}}, send},
	} {
		assert.Equal(t, c.want, Decide(&c.to, c.facts, now), name)
	}
}
