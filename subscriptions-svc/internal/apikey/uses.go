package apikey

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// usePrecision is how old a key's last_used_at may get while the key is in use.
const usePrecision = time.Minute

// Uses gathers which keys have been used, so that looking one up never waits for a write.
type Uses struct {
	db  *postgres.DB
	now func() time.Time

	mu       sync.Mutex
	unstored map[string]struct{}
}

// NewUses returns the uses of the keys in db.
func NewUses(db *postgres.DB, now func() time.Time) *Uses {
	return &Uses{db: db, now: now, unstored: map[string]struct{}{}}
}

func (u *Uses) note(k key) {
	if k.LastUsedAt != nil && u.now().Sub(*k.LastUsedAt) < usePrecision {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.unstored[k.ID] = struct{}{}
}

// Store writes the uses noted since the last call. One that it loses is noted again at the key's next use.
func (u *Uses) Store(ctx context.Context) error {
	u.mu.Lock()
	ids := slices.Collect(maps.Keys(u.unstored))
	clear(u.unstored)
	u.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	_, err := u.db.Exec(ctx, `
		UPDATE api_keys SET last_used_at = $2
		WHERE id = ANY(ARRAY(SELECT id FROM api_keys WHERE id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED))`, pq.Array(ids), u.now())
	if err != nil {
		return fmt.Errorf("store when keys were used: %w", err)
	}
	return nil
}
