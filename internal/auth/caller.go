// Package auth owns who a caller is and what they may call. One interceptor
// decides for every service, from the access option on the method.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Metadata keys, which are also the HTTP headers that the gateway forwards.
const (
	AuthorizationHeader  = "authorization"
	WorkspaceHeader      = "postrider-workspace"
	IdempotencyKeyHeader = "idempotency-key"
)

// MaxKeyBytes bounds an adopted key. Some companies issue signed tokens as keys.
const MaxKeyBytes = 4096

// Actors in the audit trail that are not keys.
const (
	ActorOperator = "operator"
	ActorSystem   = "system"
)

// The roles of the operator's keys, as the API names them.
const (
	RolePublisher = "publisher"
	RoleViewer    = "viewer"
	RoleSupport   = "support"
	RoleAdmin     = "admin"
)

// Scopes that a workspace's key may have. Writing includes reading.
const (
	ReadWatchlists  = "watchlists:read"
	WriteWatchlists = "watchlists:write"
	ReadWebhooks    = "webhooks:read"
	WriteWebhooks   = "webhooks:write"
)

// Support is the scope that lets a visitor call what a support key may. Only a support key's link gives it.
const Support = "support"

// ReadScopes returns the scopes that change nothing, in order.
func ReadScopes() []string { return []string{ReadWatchlists, ReadWebhooks} }

// AllScopes returns every scope, in order.
func AllScopes() []string {
	return []string{ReadWatchlists, WriteWatchlists, ReadWebhooks, WriteWebhooks}
}

// Caller is who made a request.
type Caller struct {
	Role postriderv1.Role
	// WorkspaceID is always set in a method for workspaces.
	WorkspaceID string
	TestMode    bool
	Scopes      []string
	// Actor names the caller in the audit trail.
	Actor string
	// ActorName is the key's name, or the actor of a portal link. It may be empty.
	ActorName string
	// Via and ViaName are the Actor and ActorName of who made the portal link, in a visit by one.
	Via, ViaName string
	// Session is set for a visitor of the dashboard.
	Session bool
}

type callerKey struct{}

// WithCaller returns a context that carries the caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the caller that the interceptor admitted.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// HashKey returns the form in which a key is stored and looked up.
func HashKey(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

// Secrets are the hashes of a setting's accepted values. There are two while it is being changed.
type Secrets [][]byte

// HashSecrets leaves out empty values.
func HashSecrets(values ...string) (hashes Secrets) {
	for _, value := range values {
		if value != "" {
			hashes = append(hashes, HashKey(value))
		}
	}
	return hashes
}

// Has compares in constant time.
func (s Secrets) Has(keyHash []byte) bool {
	return slices.ContainsFunc(s, func(hash []byte) bool { return subtle.ConstantTimeCompare(hash, keyHash) == 1 })
}

// Authorize returns nil if the caller may call a method with the given access.
func (c Caller) Authorize(access *postriderv1.Access) error {
	admin, supports := c.Role == postriderv1.Role_ROLE_OPERATOR, access.GetSupport() && c.Supports()
	switch wanted := access.GetRole(); wanted {
	case postriderv1.Role_ROLE_ANYONE, postriderv1.Role_ROLE_ANY_KEY:
	case postriderv1.Role_ROLE_OPERATOR:
		switch {
		case !c.IsOperator():
			return fault.New(fault.ScopeMissing, "this call needs the operator key, or a key with the role %s", rolesFor(access))
		case !admin && !access.GetViewer() && !supports:
			return c.needsRole(access)
		}
	case postriderv1.Role_ROLE_PUBLISHER:
		if !admin && c.Role != wanted {
			return fault.New(fault.ScopeMissing, "this call needs a publisher key or the operator key, or a key with the role admin")
		}
	case postriderv1.Role_ROLE_WORKSPACE:
		switch allowed := c.HasScope(access.GetScope()) || supports; {
		case c.IsOperator() && !allowed:
			return c.needsRole(access)
		case c.IsOperator() && c.WorkspaceID == "":
			return fault.WorkspaceRequired()
		case c.IsOperator():
		case c.Role != wanted:
			return fault.New(fault.ScopeMissing, "this call needs a workspace key")
		case !allowed:
			return fault.New(fault.ScopeMissing, "this call needs a key with the scope %s", access.GetScope())
		}
	case postriderv1.Role_ROLE_OPERATOR_OR_WORKSPACE:
		if !c.IsOperator() && c.Role != postriderv1.Role_ROLE_WORKSPACE {
			return fault.New(fault.ScopeMissing, "this call needs a workspace key or the operator key")
		}
	case postriderv1.Role_ROLE_SERVICE:
		if c.Role != wanted {
			return fault.New(fault.ScopeMissing, "only Postrider's own services may make this call")
		}
	default:
		return fault.New(fault.ScopeMissing, "this method admits nobody")
	}
	return nil
}

func (c Caller) needsRole(access *postriderv1.Access) error {
	return fault.New(fault.ScopeMissing, "this call needs a key with the role %s, and this one has %s", rolesFor(access), c.RoleName())
}

func rolesFor(access *postriderv1.Access) string {
	switch {
	case access.GetViewer():
		return "viewer, support or admin"
	case access.GetSupport():
		return "support or admin"
	default:
		return RoleAdmin
	}
}

// IsOperator is true of the operator key, and of viewer, support and admin keys.
func (c Caller) IsOperator() bool { return c.RoleName() != "" }

// RoleName returns what the API calls an operator's role, or "" for any other caller.
func (c Caller) RoleName() string {
	switch c.Role {
	case postriderv1.Role_ROLE_OPERATOR:
		return RoleAdmin
	case postriderv1.Role_ROLE_SUPPORT:
		return RoleSupport
	case postriderv1.Role_ROLE_VIEWER:
		return RoleViewer
	default:
		return ""
	}
}

// Supports is true of a support key, and of a visitor by its link.
func (c Caller) Supports() bool {
	return c.Role == postriderv1.Role_ROLE_SUPPORT || slices.Contains(c.Scopes, Support)
}

// HasScope reports whether the caller's scopes include or imply one. An admin has them all, and other operators those that read.
func (c Caller) HasScope(scope string) bool {
	if c.IsOperator() {
		return c.Role == postriderv1.Role_ROLE_OPERATOR || slices.Contains(ReadScopes(), scope)
	}
	area, _, _ := strings.Cut(scope, ":")
	return slices.Contains(c.Scopes, scope) || slices.Contains(c.Scopes, area+":write")
}
