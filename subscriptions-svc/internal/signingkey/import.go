package signingkey

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lib/pq"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/profile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Export returns, oldest first, the private keys that a workspace's profile signs with, or for an empty id any workspace's.
func (s *Store) Export(ctx context.Context, workspaceID string) (exported []*postriderv1.ImportedSigningKey, err error) {
	for _, kind := range s.needed {
		var found []struct {
			key

			SealedKey []byte `db:"sealed_key"`
			SealedFor string `db:"sealed_for"`
		}
		err := s.db.Select(ctx, &found, `
			SELECT kid, sealed_key, sealed_for, signs_from, expires_at FROM signing_keys
			WHERE kind = $1 AND (expires_at IS NULL OR expires_at > $2) AND EXISTS (SELECT FROM workspaces WHERE profile = ANY($3) AND $4 IN ('', id))
			ORDER BY ordinal`, string(kind), s.now(), pq.Array(s.profiles[kind]), workspaceID)
		if err != nil {
			return nil, fmt.Errorf("read signing keys to export: %w", err)
		}
		for _, k := range found {
			text, err := s.ring.Open(k.SealedKey, k.SealedFor)
			if err != nil {
				return nil, fault.New(fault.Conflict, "ENCRYPTION_KEYS no longer opens the signing key %s; restore the encryption key, or replace this one", k.Kid)
			}
			item := &postriderv1.ImportedSigningKey{Kid: k.Kid, Kind: string(kind), PrivateKey: string(text)}
			if k.SignsFrom != nil {
				item.SignsFrom = timestamppb.New(*k.SignsFrom)
			}
			if k.ExpiresAt != nil {
				item.ExpiresAt = timestamppb.New(*k.ExpiresAt)
			}
			exported = append(exported, item)
		}
	}
	return exported, nil
}

// importedKey is a draft with the times that it had where it was exported.
type importedKey struct {
	draft

	signsFrom, expiresAt *time.Time
}

// Import puts the keys in place of the stored ones of their kinds. Call it inside feed.Create.
func (s *Store) Import(ctx context.Context, items []*postriderv1.ImportedSigningKey) error {
	byKind := map[profile.KeyKind][]importedKey{}
	for i, in := range items {
		d, err := newDraft(&postriderv1.CreateSigningKeyRequest{Kid: &in.Kid, Kind: &in.Kind, PrivateKey: &in.PrivateKey}, nil)
		if refusal, ok := fault.From(err); ok {
			return fault.Invalid("signing_keys[%d].%s", i, refusal.Detail)
		} else if err != nil {
			return err
		}
		if k := (importedKey{d, timeOf(in.GetSignsFrom()), timeOf(in.GetExpiresAt())}); k.expiresAt == nil || k.expiresAt.After(s.now()) {
			byKind[d.key.Kind()] = append(byKind[d.key.Kind()], k)
		}
	}
	for kind, imported := range byKind {
		if err := s.replace(ctx, kind, imported); err != nil {
			return err
		}
	}
	return nil
}

func timeOf(at *timestamppb.Timestamp) *time.Time {
	if at == nil {
		return nil
	}
	return new(at.AsTime())
}

// replace does nothing if the newest of the keys is stored already, so that an import can be repeated.
func (s *Store) replace(ctx context.Context, kind profile.KeyKind, imported []importedKey) error {
	newest := len(imported) - 1
	if slices.IndexFunc(imported, func(k importedKey) bool { return k.expiresAt == nil }) != newest || len(imported) > maxKeysOfAKind {
		return fault.Invalid("signing_keys: give at most %d %s keys, oldest first, each with an expires_at but the last", maxKeysOfAKind, kind)
	}
	pem, err := imported[newest].key.PublicPEM()
	if err != nil {
		return fmt.Errorf("write a public key as PEM: %w", err)
	}
	var found struct{ Stored, Signing bool }
	err = s.db.Get(ctx, &found, `
		SELECT EXISTS (SELECT FROM signing_keys WHERE kid = $1 AND public_pem = $2) AS stored,
			EXISTS (SELECT FROM workspaces w JOIN subscriptions s ON s.workspace_id = w.id WHERE profile = ANY($3) AND removed_at IS NULL) AS signing`,
		imported[newest].key.ID, pem, pq.Array(s.profiles[kind]))
	switch {
	case err != nil:
		return fmt.Errorf("see whether the %s keys are in use: %w", kind, err)
	case found.Stored:
		return nil
	case found.Signing:
		return fault.New(fault.Conflict, "signing_keys: subscriptions here are signed with other %s keys, and their receivers would stop verifying; "+
			"remove signing_keys, so that the imported subscriptions are signed with those too", kind)
	}
	if _, err := s.db.Exec(ctx, `DELETE FROM signing_keys WHERE kind = $1`, string(kind)); err != nil {
		return fmt.Errorf("delete the unused %s keys: %w", kind, err)
	}
	for _, k := range imported {
		err := s.change(ctx, func(ctx context.Context, all keys, position int64, now time.Time) error {
			if all.index(k.key.ID) >= 0 {
				return fault.New(fault.Conflict, "signing_keys: two keys would have the kid %q; change or drop one", k.key.ID)
			}
			if err := s.insert(ctx, k.draft, position, now, k.signsFrom); err != nil {
				return err
			}
			if err := s.setExpiry(ctx, k.key.ID, k.expiresAt); err != nil {
				return err
			}
			return s.audit(ctx, "signing_key.imported", k.key.ID, kind)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
