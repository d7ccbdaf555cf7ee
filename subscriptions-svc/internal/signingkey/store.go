package signingkey

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/profile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/feed"
)

// Store holds the keys.
type Store struct {
	db   *postgres.DB
	ring keyring.Ring
	now  func() time.Time
	// needed are the kinds that the profiles sign with, and profiles the names of those that sign with each.
	needed   []profile.KeyKind
	profiles map[profile.KeyKind][]string
}

// NewStore returns the keys in db, for the profiles in catalog.
func NewStore(db *postgres.DB, ring keyring.Ring, catalog *profile.Catalog, now func() time.Time) *Store {
	profiles := map[profile.KeyKind][]string{}
	for _, name := range catalog.ProfileNames() {
		p, _ := catalog.Profile(name)
		for _, kind := range p.OperatorKeyKinds() {
			profiles[kind] = append(profiles[kind], name)
		}
	}
	return &Store{db: db, ring: ring, now: now, needed: slices.Sorted(maps.Keys(profiles)), profiles: profiles}
}

// SealedColumn says where the private keys are.
func SealedColumn() keyring.Column {
	return keyring.Column{Table: "signing_keys", Key: "kid", KeyType: "text", Sealed: "sealed_key", Owner: "sealed_for"}
}

// MakeFirstKeys makes a key of each needed kind that has none. Of replicas that start at once, one does.
func (s *Store) MakeFirstKeys(ctx context.Context) error {
	for _, kind := range s.needed {
		all, err := s.list(ctx, s.now())
		if err != nil {
			return err
		}
		if len(all.of(kind)) > 0 {
			continue
		}
		d, err := newDraft(&postriderv1.CreateSigningKeyRequest{Kind: new(string(kind))}, nil)
		if err != nil {
			return err
		}
		err = s.change(ctx, func(ctx context.Context, all keys, position int64, now time.Time) error {
			if len(all.of(kind)) > 0 {
				return nil
			}
			return s.insert(ctx, d, position, now, nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Prune deletes the keys whose overlap has ended. Dispatchers know when that is, so the feed does not move.
func (s *Store) Prune(ctx context.Context) error { return s.prune(ctx, s.now()) }

func (s *Store) prune(ctx context.Context, now time.Time) error {
	if _, err := s.db.Exec(ctx, `DELETE FROM signing_keys WHERE expires_at <= $1`, now); err != nil {
		return fmt.Errorf("delete expired signing keys: %w", err)
	}
	return nil
}

func (s *Store) list(ctx context.Context, now time.Time) (keys, error) {
	var all keys
	err := s.db.Select(ctx, &all, `
		SELECT kid, kind, public_pem, public_jwk, created_at, signs_from, expires_at FROM signing_keys
		WHERE expires_at IS NULL OR expires_at > $1 ORDER BY ordinal DESC`, now)
	if err != nil {
		return nil, fmt.Errorf("read the signing keys: %w", err)
	}
	return all.withStates(now), nil
}

// change runs edit on the keys as they stand, with every other writer waiting.
func (s *Store) change(ctx context.Context, edit func(ctx context.Context, all keys, position int64, now time.Time) error) error {
	return feed.WriteOperatorKeys(ctx, s.db, func(ctx context.Context, position int64) error {
		now := s.now()
		if err := s.prune(ctx, now); err != nil {
			return err
		}
		all, err := s.list(ctx, now)
		if err != nil {
			return err
		}
		return edit(ctx, all, position, now)
	})
}

// rotate stores a key in place of the newest of its kind.
func (s *Store) rotate(ctx context.Context, d draft) (stored key, err error) {
	err = s.change(ctx, func(ctx context.Context, all keys, position int64, now time.Time) error {
		if err := all.checkRoom(d.key.Kind(), d.key.ID); err != nil {
			return err
		}
		var signsFrom *time.Time
		if same := all.of(d.key.Kind()); len(same) > 0 {
			if d.delay > 0 {
				signsFrom = new(now.Add(d.delay))
			}
			if err := s.setExpiry(ctx, same[0].Kid, new(now.Add(d.delay+d.overlap))); err != nil {
				return err
			}
		}
		if err := s.insert(ctx, d, position, now, signsFrom); err != nil {
			return err
		}
		// With no overlap the replaced key goes here, whatever a dispatcher's clock says.
		if err := s.prune(ctx, now); err != nil {
			return err
		}
		all, err := s.list(ctx, now)
		if err != nil {
			return err
		}
		stored = all[0]
		return s.audit(ctx, "signing_key.created", stored.Kid, stored.Kind)
	})
	return stored, err
}

func (s *Store) remove(ctx context.Context, kid string) error {
	return s.change(ctx, func(ctx context.Context, all keys, _ int64, _ time.Time) error {
		i := all.index(kid)
		if i < 0 {
			return fault.Missing("signing key", kid)
		}
		successor, err := all.successor(all[i], s.needed)
		if err != nil {
			return err
		}
		if _, err := s.db.Exec(ctx, `DELETE FROM signing_keys WHERE kid = $1`, kid); err != nil {
			return fmt.Errorf("delete a signing key: %w", err)
		}
		if err := s.audit(ctx, "signing_key.deleted", kid, all[i].Kind); err != nil || successor == "" {
			return err
		}
		return s.setExpiry(ctx, successor, all[i].ExpiresAt)
	})
}

func (s *Store) audit(ctx context.Context, action, kid string, kind profile.KeyKind) error {
	return audittrail.WriteOperator(ctx, s.db, auth.CallerOf(ctx), s.now(), "", audittrail.Entry{Action: action, Target: kid, TargetName: string(kind)})
}

func (s *Store) setExpiry(ctx context.Context, kid string, at *time.Time) error {
	changed, err := s.db.Exec(ctx, `UPDATE signing_keys SET expires_at = $2 WHERE kid = $1`, kid, at)
	if err != nil {
		return fmt.Errorf("set when a signing key expires: %w", err)
	}
	if changed == 0 { // Prune does not queue with the writers
		return fault.New(fault.Conflict, "the key %q has just expired; list the keys, and try again", kid)
	}
	return nil
}

func (s *Store) insert(ctx context.Context, d draft, position int64, now time.Time, signsFrom *time.Time) error {
	pem, err := d.key.PublicPEM()
	if err != nil {
		return fmt.Errorf("write a public key as PEM: %w", err)
	}
	jwk, err := d.key.PublicJWK()
	if err != nil {
		return fmt.Errorf("write a public key as a JWK: %w", err)
	}
	owner := "signing key " + d.key.ID // no subscription's id has a space
	_, err = s.db.Exec(ctx, `
		INSERT INTO signing_keys (kid, ordinal, kind, public_pem, public_jwk, sealed_key, sealed_for, created_at, signs_from)
		VALUES (@kid, @position, @kind, @pem, @jwk, @sealed, @owner, @now, @signs_from)`, postgres.Args{
		"kid": d.key.ID, "position": position, "kind": string(d.key.Kind()), "pem": pem, "jwk": jwk,
		"sealed": s.ring.Seal([]byte(d.text), owner), "owner": owner, "now": now, "signs_from": signsFrom,
	})
	if err != nil {
		return fmt.Errorf("store a signing key: %w", err)
	}
	return nil
}
