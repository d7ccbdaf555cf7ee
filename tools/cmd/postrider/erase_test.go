package main

import (
	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func eraseEventsAndAWorkspace(s shell) {
	c := s.customer("leaves")
	c.ok("webhooks", "create", "--destination", "pull", "--events", "a")
	s.ok("publish", "-w", "leaves", s.file(`{"id": "one", "type": "a", "data": {}} {"subject": "user/81 &", "type": "a", "data": {}}`))
	c.await("deliveries.#", 2, "deliveries")
	s.exits(exitUsage, []string{"events", "erase", "one"}, "--workspace ID or --broadcast")
	s.exits(exitUsage, []string{"events", "erase", "one", "--subject", "a", "-w", "leaves"}, "either")
	s.exits(exitFailure, []string{"events", "erase", "one", "--broadcast"}, "404")
	c.exits(exitDenied, []string{"events", "erase", "one", "-w", "leaves"})
	s.exits(0, []string{"events", "erase", "one", "-w", "leaves"}, "Erased 1 event, and cancelled 1 unsent delivery.")
	rig.Has(s.t, s.json("events", "erase", "--subject", "user/81 &", "-w", "leaves"), rig.JSON{"status": "done", "events": 1, "cancelled": 1})

	s.exits(exitUsage, []string{"workspaces", "delete", "leaves"}, "--yes")
	s.exits(exitFailure, []string{"workspaces", "erasure", "leaves"}, "404")
	assert.Equal(s.t, "done", s.json("workspaces", "delete", "leaves", "--yes", "--wait").Get("status").Str)
	assert.Regexp(s.t, `status +done\n(?s).*dispatcher +done, \d+ records? removed`, s.ok("workspaces", "erasure", "leaves"))
	c.exits(exitDenied, []string{"webhooks"})
	s.await("entries.0.action", "workspace.erased", "audit", "--operator", "-w", "leaves")
}
