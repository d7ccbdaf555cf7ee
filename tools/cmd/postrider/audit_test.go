package main

import (
	"time"

	"github.com/stretchr/testify/assert"
)

func readTheAuditTrail(s shell) {
	s = s.customer("audited")
	id := s.json("webhooks", "create", "http://127.0.0.1:9/old", "--events", "order.paid").Get("id").Str
	s.ok("webhooks", "update", id, "--url", "http://127.0.0.1:9/new")
	s.await("entries.0.action", "webhook.updated", "audit", "--target", id)
	shown := s.ok("audit", "--target", id)
	assert.Contains(s.t, shown, `url: "http://127.0.0.1:9/old" -> "http://127.0.0.1:9/new"`)
	assert.NotContains(s.t, shown, "workspace.created")
}

func manageNamedKeys(s shell) {
	s.ok("workspaces", "create", "Named", "--id", "named")
	key := s.json("keys", "create", "--role", "support", "--name", "Help desk", "--expires", "2d")
	assert.WithinDuration(s.t, time.Now().Add(48*time.Hour), key.Get("expires_at").Time(), 2*time.Hour)
	support := s.with("POSTRIDER_KEY=" + key.Get("key").Str)
	support.ok("workspaces", "link", "named")
	support.exits(exitDenied, []string{"keys", "create", "--role", "admin"}, "role admin")
	// Uses are stored in the background.
	s.await(`keys.#(last_used_at%"*Z")#|#(name=="Help desk").id`, key.Get("id").Str, "keys", "--operator")
	assert.Regexp(s.t, key.Get("id").Str+` +operator .* Help desk +support +\S+Z +\S+Z +`+key.Get("actor").Str, support.ok("keys", "--operator"))
	s.await("entries.0.action", "portal_link.created", "audit", "--operator", "-w", "named")
	assert.Regexp(s.t, `portal_link.created +named +Help desk \(`+key.Get("actor").Str, support.ok("audit", "--operator", "-w", "named"))

	assert.Equal(s.t, "2999-03-01T00:00:00Z", s.json("keys", "create", "-w", "named", "--expires", "2999-03-01").Get("expires_at").Time().UTC().Format(time.RFC3339))
	s.exits(exitFailure, []string{"keys", "create", "--role", "viewer", "--expires", "2020-01-01"}, "has passed")
	s.exits(exitFailure, []string{"keys", "create", "--role", "owner"}, "viewer")
	s.exits(exitUsage, []string{"keys", "create", "--role", "viewer", "--expires", "soon"}, "from now")
	s.exits(exitUsage, []string{"keys", "create", "--role", "viewer", "-w", "named"}, "one of")
	s.exits(exitUsage, []string{"keys", "create", "--role", "viewer", "--scopes", "webhooks:read"}, "scopes")
}
