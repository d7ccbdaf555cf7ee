package watch

import (
	"context"
	"fmt"
	"math"
	"time"
)

// fireStep bounds the watches that are in memory at once.
const fireStep = 1000

// arm readies the watches whose target the price is no longer under.
func (s *Service) arm(ctx context.Context, seen snapshot) error {
	_, err := s.DB.Exec(ctx, `
		UPDATE watches SET fired_revision = 0
		WHERE product_id = $1 AND target_price <= $2 AND fired_revision <> 0 AND NOT every_revision`,
		seen.ProductID, seen.Price)
	if err != nil {
		return fmt.Errorf("arm watches: %w", err)
	}
	return nil
}

// fire alerts the armed watches whose target the price is under, and returns their number.
func (s *Service) fire(ctx context.Context, seen snapshot) (count int, err error) {
	now := s.Now()
	if seen.expired(now) {
		return 0, nil
	}
	// Starting behind every watch with this very target makes the comparison strict.
	last := watch{TargetPrice: seen.Price, Seq: math.MaxInt64}
	for {
		fired, err := s.markFired(ctx, seen, last, now)
		if err != nil || len(fired) == 0 {
			return count, err
		}
		if err := s.alert(ctx, seen, fired); err != nil {
			return count, err
		}
		count, last = count+len(fired), fired[len(fired)-1]
		if len(fired) < fireStep {
			return count, nil
		}
	}
}

// markFired takes the next step through the watches. No target can move meanwhile, since the product is locked.
func (s *Service) markFired(ctx context.Context, seen snapshot, after watch, now time.Time) (fired []watch, err error) {
	err = s.DB.Select(ctx, &fired, `
		WITH fired AS (
			UPDATE watches SET fired_revision = $4, last_triggered_at = $5
			WHERE seq = ANY(ARRAY(
				SELECT seq FROM watches
				WHERE product_id = $1 AND (target_price, seq) > ($2, $3)
					AND active AND NOT test_mode AND (fired_revision = 0 OR every_revision) AND fired_revision <> $4
				ORDER BY target_price, seq LIMIT $6 FOR UPDATE))
			RETURNING `+watchColumns+`)
		SELECT * FROM fired ORDER BY target_price, seq`,
		seen.ProductID, after.TargetPrice, after.Seq, seen.RevisionNumber, now, fireStep)
	if err != nil {
		return nil, fmt.Errorf("fire watches: %w", err)
	}
	return fired, nil
}
