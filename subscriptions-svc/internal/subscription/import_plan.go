package subscription

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/lib/pq"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/profile"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

// plan works out each item's record, at the positions from first on, or refuses the
// batch. It writes nothing. Inside feed.Write, what it has read holds until the commit.
func (r *Registry) plan(ctx context.Context, b batch, first int64) error {
	terms, err := r.workspaces.TermsOfEach(ctx, b.workspaceIDs())
	if err != nil {
		return err
	}
	stored, err := r.lockClaimed(ctx, b)
	if err != nil {
		return err
	}
	claims := newClaims(stored)
	for i, a := range b {
		if a.Err != nil {
			continue
		}
		var id string
		if id, a.Err = claims.claim(i, a); a.Err != nil {
			continue
		}
		if old, ok := claims.byID[id]; ok && !old.Removed {
			a.old = old
		}
		a.Err = r.buildImported(a, id, terms[a.WorkspaceID].Profile, first+int64(i))
	}
	limited := slices.DeleteFunc(slices.Clone(b), func(a *batchItem) bool { return a.Restored })
	if err := r.checkBatchQuota(ctx, limited, terms); err != nil {
		return err
	}
	return b.refusal()
}

// lockClaimed returns the records that have one of the batch's ids or slugs.
func (r *Registry) lockClaimed(ctx context.Context, b batch) ([]record, error) {
	var ids, workspaceIDs, slugs []string
	for _, a := range b {
		if a.Err == nil && a.ID != nil {
			ids = append(ids, *a.ID)
		}
		if a.Err == nil && a.slug != "" {
			workspaceIDs, slugs = append(workspaceIDs, a.WorkspaceID), append(slugs, a.slug)
		}
	}
	// The planner's statistics lag far behind an import, so the shape of this query leaves it only index look-ups.
	var stored []record
	err := r.db.Select(ctx, &stored, `
		SELECT found.* FROM (
			SELECT unnest($1::text[]) AS id
			UNION
			SELECT (SELECT id FROM subscriptions s
				WHERE s.workspace_id = named.workspace_id AND NOT test_mode AND s.slug = named.slug AND removed_at IS NULL)
			FROM unnest($2::text[], $3::text[]) AS named (workspace_id, slug)
		) claimed, LATERAL (SELECT `+recordColumns+` FROM subscriptions WHERE id = claimed.id FOR NO KEY UPDATE) found`,
		pq.Array(ids), pq.Array(workspaceIDs), pq.Array(slugs))
	if err != nil {
		return nil, fmt.Errorf("lock the subscriptions that an import names: %w", err)
	}
	return stored, nil
}

type slugKey struct{ workspaceID, slug string }

// claims knows who has an id or a slug: a stored record, or an earlier item.
type claims struct {
	byID     map[string]record
	bySlug   map[slugKey]record
	idItem   map[string]int
	slugItem map[slugKey]int
}

func newClaims(stored []record) claims {
	c := claims{map[string]record{}, map[slugKey]record{}, map[string]int{}, map[slugKey]int{}}
	for _, s := range stored {
		c.byID[s.ID] = s
		if s.Slug != "" && !s.Removed && !s.TestMode {
			c.bySlug[slugKey{s.WorkspaceID, s.Slug}] = s
		}
	}
	return c
}

// claim returns the id of the item with this index. A saved search without one is known by its name.
func (c claims) claim(index int, a *batchItem) (id string, err error) {
	key := slugKey{a.WorkspaceID, a.slug}
	holder, held := c.bySlug[key]
	switch {
	case a.ID != nil:
		id = *a.ID
	case held && sameName(holder.Name, a.Name):
		id = holder.ID
	default:
		id = ident.New("wh")
	}
	if earlier, ok := c.slugItem[key]; ok && a.slug != "" {
		return "", fault.Invalid("name: item %d has the slug %q too; rename or drop one", earlier, a.slug)
	}
	if earlier, ok := c.idItem[id]; ok {
		return "", fault.Invalid("id: item %d is %s too; drop one", earlier, id)
	}
	c.idItem[id], c.slugItem[key] = index, index

	if s, ok := c.byID[id]; ok && (s.WorkspaceID != a.WorkspaceID || s.TestMode) {
		return "", fault.New(fault.Conflict, "id: %s belongs to another workspace, or to test mode; choose another", id)
	}
	if c.byID[id].Retired {
		return "", fault.New(fault.Conflict, "id: %s was deleted through /api/v1, which is final; drop the item, or give it a new id", id)
	}
	if held && holder.ID != id {
		return "", slugTaken(holder.Subscription)
	}
	return id, nil
}

// buildImported sets the record that the item asks for, and whether it differs from the old one.
func (r *Registry) buildImported(a *batchItem, id string, contract *profile.Profile, position int64) (err error) {
	s, now, exists := a.old, r.now(), a.old.ID != ""
	if !exists {
		s = newRecord(id, auth.Caller{WorkspaceID: a.WorkspaceID}, position, now)
	}
	s.Position = position
	if a.Restored {
		s.Auth, s.TLS, s.Body, s.Ordering, s.KeepResponses = "", "", nil, "", false
	}
	s.applyDraft(&a.Draft)
	if err := s.checkCombination(contract); err != nil { // what it keeps may not go with what it gets
		return err
	}
	// Running an old file again must not take away a key that the customer has got since.
	keepsKey := exists && a.Unsigned && a.old.Signature.hasKey() && contract.KeyKind() != ""
	if !keepsKey {
		s.signWith(a.key)
	}
	a.applyState(&s, position, now)

	credentials := a.credentials(a.key.key)
	credentials.Previous, credentials.PreviousUntil = a.previous, a.Previous.GetSignsUntil()
	a.changed = true
	if exists {
		s.applySideEffects(a.old, contract, position)
		// Credentials that no longer open are replaced: importing them again recovers from a lost encryption key.
		var had peerv1.Credentials
		opens := r.keys.OpenMessage(s.SealedCredentials, id, &had) == nil
		if keepsKey && !opens {
			return fault.Invalid("unsigned: %s has a key that ENCRYPTION_KEYS no longer opens; give its secret or private_key, or delete it first", id)
		} else if keepsKey {
			credentials.Current = had.GetCurrent()
		}
		if !a.Restored {
			credentials.Auth, credentials.Tls = cmp.Or(credentials.GetAuth(), had.GetAuth()), cmp.Or(credentials.GetTls(), had.GetTls())
		}
		if err := checkKept(s, credentials); err != nil {
			return err
		}
		signsInAnew := !proto.Equal(had.GetAuth(), credentials.GetAuth()) || !proto.Equal(had.GetTls(), credentials.GetTls()) ||
			!proto.Equal(had.GetDestination(), credentials.GetDestination())
		if signsInAnew {
			s.Epoch = position
		}
		a.rekeyed = !opens || !sameKey(had.GetCurrent(), credentials.GetCurrent())
		if !a.rekeyed && a.previous == nil {
			credentials.Previous, credentials.PreviousUntil = had.GetPrevious(), had.GetPreviousUntil()
		}
		overlapsAnew := a.previous != nil && (!sameKey(had.GetPrevious(), a.previous) || !proto.Equal(had.GetPreviousUntil(), credentials.GetPreviousUntil()))
		a.resealed = credentialChanges(&had, credentials)
		a.changed = a.rekeyed || overlapsAnew || signsInAnew || !maps.Equal(had.GetHeaders(), a.Headers) || !reflect.DeepEqual(s.Subscription, a.old.Subscription)
	}
	s.SealedCredentials, err = r.keys.SealMessage(credentials, id)
	a.next = s
	return err
}

// checkKept refuses to keep a setting whose credentials are lost, since requests would then go without them.
func checkKept(s record, credentials *peerv1.Credentials) error {
	const refusal = "%s: %s has credentials here that ENCRYPTION_KEYS no longer opens; give them again, or delete it first"
	switch {
	case s.Auth != "" && credentials.GetAuth() == nil:
		return fault.Invalid(refusal, "auth", s.ID)
	case s.TLS != "" && credentials.GetTls() == nil:
		return fault.Invalid(refusal, "tls", s.ID)
	}
	return nil
}
