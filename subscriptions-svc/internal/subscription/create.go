package subscription

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// Created is a new subscription.
type Created struct {
	Subscription

	// Secret can be shown only now. It is nil for ed25519.
	Secret *string
}

// Create validates a draft and stores it, in the caller's workspace and mode.
func (r *Registry) Create(ctx context.Context, caller auth.Caller, draft Draft) (Created, error) {
	contract, err := r.vet(ctx, caller, draft)
	if err != nil {
		return Created{}, err
	}
	signing := newSigning(draft.Signature, contract)
	created := Created{Secret: signing.secret}
	err = feed.Write(ctx, r.db, 1, func(ctx context.Context, position int64) (err error) {
		if err := r.admitEndpoint(ctx, caller); err != nil {
			return err
		}
		if created.Subscription, err = r.insert(ctx, caller, draft, signing, position); err != nil {
			return err
		}
		return audittrail.Record(ctx, r.db, caller, created.CreatedAt, "webhook.created", created.ID)
	})
	return created, err
}

// vet judges a draft by the workspace's profile, which never changes, and returns
// that profile. It may wait for DNS, so it runs before any lock is taken.
func (r *Registry) vet(ctx context.Context, caller auth.Caller, draft Draft) (*profile.Profile, error) {
	terms, err := r.workspaces.Terms(ctx, caller.WorkspaceID)
	if err != nil {
		return nil, err
	}
	// Checked again under the lock. Here it spares the caller from mending a draft in vain.
	if err := terms.CheckEntitlement(); err != nil {
		return nil, err
	}
	destination, err := draft.validate(terms.Profile)
	if err != nil {
		return nil, err
	}
	return terms.Profile, r.admitDestination(ctx, destination, terms.Profile)
}

func (r *Registry) admitDestination(ctx context.Context, destination *url.URL, contract *profile.Profile) error {
	if err := r.guard.Check(ctx, destination, contract.Egress()); err != nil {
		return fault.New(fault.DestinationDenied, "url: %v", err)
	}
	return nil
}

func (r *Registry) insert(ctx context.Context, caller auth.Caller, draft Draft, signing signing, position int64) (Subscription, error) {
	id := ident.New("wh")
	sealed, err := r.keys.SealMessage(&peerv1.Credentials{Current: signing.key, Headers: draft.Headers}, id)
	if err != nil {
		return Subscription{}, err
	}
	var stored Subscription
	err = r.db.Get(ctx, &stored, `
		INSERT INTO subscriptions (id, workspace_id, test_mode, ordinal, position, generation, epoch,
			url, events, description, rate_limit, max_concurrency,
			signature, sealed_credentials, header_names, public_key, created_at)
		VALUES ($1, $2, $3, $4, $4, $4, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		RETURNING `+columns,
		id, caller.WorkspaceID, caller.TestMode, position,
		draft.URL, pq.Array(draft.Events), draft.Description, draft.RateLimit, cmp.Or(draft.MaxConcurrency, defaultMaxConcurrency),
		cmp.Or(draft.Signature, HMAC), sealed, pq.Array(namesOf(draft.Headers)), signing.publicKey, r.now())
	if err != nil {
		return Subscription{}, fmt.Errorf("store a subscription: %w", err)
	}
	return stored, nil
}
