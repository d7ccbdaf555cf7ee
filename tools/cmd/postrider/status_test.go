package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func statusShowsTrouble(s shell) {
	c, gone := s.customer("troubled"), new(atomic.Int32)
	gone.Store(http.StatusGone)
	to, _ := s.endpoint(gone)
	c.ok("webhooks", "create", to)
	c.ok("webhooks", "create", "--destination", "pull")
	s.ok("publish", s.file(`{"type": "a", "data": {}}`), "-w", "troubled")

	viewer := s.with("POSTRIDER_KEY=" + s.json("keys", "create", "--role", "viewer").Get("key").Str)
	viewer.await(`workspaces.#(id=="troubled").[name,open_incidents,waiting]`, `["troubled",1,1]`, "status", "--limit", "0")
	assert.Regexp(s.t, `(?s)dispatcher +ready\n.*redis +ready\n.*Backlog: .*\ntroubled +1 +1 +1 `, viewer.ok("status"))
	c.exits(exitDenied, []string{"status"}, "matcher", "could not be read")
}

func TestStatusSaysWhatItCanWhileAServiceIsDown(t *testing.T) {
	t.Parallel()
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/statusz":
			_, _ = io.WriteString(w, `{"services": [{"name": "matcher", "ready": true}, {"name": "audit", "ready": false, "cause": "postgres: refused"}]}`)
		case "/v1/admin/limits":
			_, _ = io.WriteString(w, `{"holds": [{"workspace_id": "busy", "limit": "request_rate"}, {"workspace_id": "erased", "limit": "backlog"}]}`)
		case "/v1/admin/match-counts":
			_, _ = io.WriteString(w, `{"total": 310, "waiting": {"busy": 300}}`)
		case "/v1/admin/workspaces/busy":
			_, _ = io.WriteString(w, `{"name": "Busy\u001b[2J"}`)
		case "/v1/admin/workspaces/erased":
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, `{"code": "not_found"}`)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = io.WriteString(w, `{"code": "unavailable", "detail": "try again"}`)
		}
	}))
	defer gateway.Close()
	s := shell{t: t, variables: []string{"POSTRIDER_URL=" + gateway.URL, "POSTRIDER_KEY=any"}}

	table := s.exits(exitUnavailable, []string{"status"}, "not ready: postgres: refused", "310 matches waiting", "The backlog could not be read", "not ready: audit").stdout
	assert.Regexp(t, `busy +\? +\? +\? +300 +request_rate +Busy\\u001b\[2J\n$`, table)
	rig.Has(t, gjson.Parse(s.exits(exitUnavailable, []string{"status", "--json"}).stdout), rig.JSON{
		"ready": false, "backlog": nil, "matches": 310, "workspaces.#.id": []string{"busy"}, "unavailable.@keys": []string{"backlog", "incidents"},
	})
	gateway.Close()
	assert.Empty(t, s.exits(exitUnavailable, []string{"status"}, "POSTRIDER_URL").stdout)
}
