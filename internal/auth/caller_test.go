package auth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	operator  = postriderv1.Role_ROLE_OPERATOR
	publisher = postriderv1.Role_ROLE_PUBLISHER
	workspace = postriderv1.Role_ROLE_WORKSPACE
	service   = postriderv1.Role_ROLE_SERVICE

	admitted fault.Code = ""
)

func codeOf(err error) fault.Code {
	if err == nil {
		return admitted
	}
	if refusal, ok := fault.From(err); ok {
		return refusal.Code
	}
	return fault.Internal
}

func TestEachCallerIsAdmittedToItsOwnMethodsAndNoOthers(t *testing.T) {
	t.Parallel()
	methods := map[string]*postriderv1.Access{
		"admin":     {Role: operator},
		"publish":   {Role: publisher},
		"peer":      {Role: service},
		"read":      {Role: workspace, Scope: "webhooks:read"},
		"write":     {Role: workspace, Scope: "webhooks:write"},
		"watch":     {Role: workspace, Scope: "watchlists:read"},
		"no role":   {Scope: "webhooks:read"},
		"no option": nil,
	}
	key := func(scopes ...string) auth.Caller {
		return auth.Caller{Role: workspace, WorkspaceID: "acme", Scopes: scopes}
	}
	for name, c := range map[string]struct {
		caller            auth.Caller
		admitted, invalid []string
	}{
		"nobody":                  {},
		"operator":                {auth.Caller{Role: operator}, []string{"admin", "publish"}, []string{"read", "write", "watch"}},
		"operator in a workspace": {auth.Caller{Role: operator, WorkspaceID: "acme"}, []string{"admin", "publish", "read", "write", "watch"}, nil},
		"publisher":               {auth.Caller{Role: publisher, Scopes: []string{"webhooks:write"}}, []string{"publish"}, nil},
		"service":                 {auth.Caller{Role: service}, []string{"peer"}, nil},
		"key without scopes":      {key(), nil, nil},
		"reading key":             {key("webhooks:read"), []string{"read"}, nil},
		"writing key":             {key("webhooks:write"), []string{"read", "write"}, nil},
		"key for another area":    {key("watchlists:write"), []string{"watch"}, nil},
	} {
		got := map[fault.Code][]string{}
		for method, access := range methods {
			code := codeOf(c.caller.Authorize(access))
			got[code] = append(got[code], method)
		}
		assert.ElementsMatch(t, c.admitted, got[admitted], name)
		assert.ElementsMatch(t, c.invalid, got[fault.InvalidRequest], name)
		assert.Len(t, got[fault.ScopeMissing], len(methods)-len(c.admitted)-len(c.invalid), name)
	}
}
