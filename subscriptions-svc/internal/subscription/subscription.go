// Package subscription owns subscriptions, whichever route they come by. A route
// fills in a Draft, and the Registry validates and stores it.
package subscription

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/paging"
	"github.com/postrider-dev/postrider/internal/postgres"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/area"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

// Subscription is the part of a stored subscription that its workspace may read.
type Subscription struct {
	ID             string         `json:"id"`
	Ordinal        int64          `json:"ordinal"`
	URL            string         `json:"url"`
	Events         pq.StringArray `json:"events"`
	Filter         []byte         `json:"-"`
	Description    *string        `json:"description"`
	HeaderNames    pq.StringArray `db:"header_names" json:"header_names"`
	RateLimit      *int32         `db:"rate_limit" json:"rate_limit"`
	MaxConcurrency int32          `db:"max_concurrency" json:"max_concurrency"`
	Signature      Signature      `json:"signature"`
	PublicKey      *string        `db:"public_key" json:"public_key"`
	Enabled        bool           `json:"enabled"`
	DisabledReason *string        `db:"disabled_reason" json:"disabled_reason"`
	DisabledAt     *time.Time     `db:"disabled_at" json:"disabled_at"`
	CreatedAt      time.Time      `db:"created_at" json:"created_at"`
	// Destination takes the place of URL.
	Destination Summary[*postriderv1.Destination] `json:"destination,omitempty"`
	Auth        Summary[*postriderv1.Auth]        `json:"auth,omitempty"`
	TLS         Summary[*postriderv1.TlsSummary]  `json:"tls,omitempty"`
	// Ordering is empty for none, and Body nil for the profile's.
	Ordering      string `json:"ordering,omitempty"`
	Body          []byte `json:"-"`
	KeepResponses bool   `db:"keep_responses" json:"keep_responses"`
	// Retired is a soft delete, by `/api/v1`.
	Retired bool `json:"retired"`
	// Name and Slug are empty unless it is a saved search.
	Name string `json:"name,omitempty"`
	Slug string `json:"slug,omitempty"`
	// FilterKind and FilterValue are nil unless Filter was compiled from an area.
	FilterKind  *string `db:"filter_kind" json:"filter_kind"`
	FilterValue *string `db:"filter_value" json:"filter_value"`
}

const columns = `id, ordinal, url, events, filter, description, header_names, rate_limit, max_concurrency,
	signature, public_key, enabled, disabled_reason, disabled_at, created_at, retired,
	coalesce(name, '') AS name, coalesce(slug, '') AS slug, filter_kind, filter_value,
	coalesce(destination, '') AS destination, coalesce(auth, '') AS auth, coalesce(tls, '') AS tls,
	coalesce(ordering, '') AS ordering, body, keep_responses`

// Registry holds the subscriptions. A caller sees only those of its workspace and mode.
type Registry struct {
	db         *postgres.DB
	workspaces *workspace.Directory
	parcels    *area.Directory
	guard      *egress.Guard
	keys       keyring.Ring
	now        func() time.Time
}

// NewRegistry returns the subscriptions in db.
func NewRegistry(db *postgres.DB, workspaces *workspace.Directory, guard *egress.Guard, keys keyring.Ring, now func() time.Time) *Registry {
	return &Registry{db: db, workspaces: workspaces, parcels: area.NewDirectory(db, now), guard: guard, keys: keys, now: now}
}

// Get returns one subscription.
func (r *Registry) Get(ctx context.Context, caller auth.Caller, id string) (Subscription, error) {
	var found Subscription
	err := r.db.Get(ctx, &found, `
		SELECT `+columns+` FROM subscriptions WHERE workspace_id = $1 AND test_mode = $2 AND removed_at IS NULL AND id = $3`,
		caller.WorkspaceID, caller.TestMode, id)
	if errors.Is(err, sql.ErrNoRows) {
		return found, fault.Missing("webhook", id)
	} else if err != nil {
		return found, fmt.Errorf("read a subscription: %w", err)
	}
	return found, nil
}

// List returns a page of subscriptions, newest first, and the offset of the next. Any ids narrow it to those.
func (r *Registry) List(ctx context.Context, caller auth.Caller, page paging.Page, ids ...string) ([]Subscription, *string, error) {
	return r.list(ctx, caller, page, false, ids)
}

// ListSearches is List for the saved searches alone.
func (r *Registry) ListSearches(ctx context.Context, caller auth.Caller, page paging.Page) ([]Subscription, *string, error) {
	return r.list(ctx, caller, page, true, nil)
}

func (r *Registry) list(ctx context.Context, caller auth.Caller, page paging.Page, onlySearches bool, ids []string) ([]Subscription, *string, error) {
	var found []Subscription
	err := r.db.Select(ctx, &found, `
		SELECT `+columns+` FROM subscriptions WHERE workspace_id = $1 AND test_mode = $2 AND removed_at IS NULL AND ordinal < $3
			AND (slug IS NOT NULL OR NOT $5) AND (coalesce(cardinality($6::text[]), 0) = 0 OR id = ANY($6))
		ORDER BY ordinal DESC LIMIT $4`,
		caller.WorkspaceID, caller.TestMode, page.Before, page.Fetch(), onlySearches, pq.Array(ids))
	if err != nil {
		return nil, nil, fmt.Errorf("list subscriptions: %w", err)
	}
	found, next := paging.Cut(page, found, func(s Subscription) int64 { return s.Ordinal })
	return found, next, nil
}
