package incident

import (
	"context"
	"fmt"
	"time"

	"github.com/postrider-dev/postrider/internal/loop"
)

// noticePoll bounds how long the notices of a replica that has stopped wait for another.
const noticePoll = time.Second

// kind is what a notice tells, and the last part of its event's type.
type kind string

const (
	opened   kind = "opened"
	reminder kind = "reminder"
	resolved kind = "resolved"
)

type channel string

const (
	byEvent channel = "event"
	byMail  channel = "mail"
)

// notice is the intent to tell of an incident through one channel.
type notice struct {
	incident

	Key  int64
	Kind kind
	At   time.Time
}

// name is the same on every try and every replica.
func (n notice) name() string {
	if n.Kind == reminder {
		return fmt.Sprintf("%s_%s_%d", n.ID, n.Kind, n.days())
	}
	if n.Kind == opened && n.At.After(n.OpenedAt) { // anew, by a pause
		return fmt.Sprintf("%s_%s_%d", n.ID, n.Kind, n.At.UnixMicro())
	}
	return fmt.Sprintf("%s_%s", n.ID, n.Kind)
}

func (n notice) days() int { return int(n.At.Sub(n.OpenedAt) / day) }

// notify stores a notice for each channel. The caller's transaction holds the
// incident's row, so an incident's notices commit in the order of their keys.
func (d *Desk) notify(ctx context.Context, incidentID string, what kind, at time.Time) error {
	_, err := d.DB.Exec(ctx, `INSERT INTO notices (channel, incident_id, kind, at) VALUES ($1, $3, $4, $5), ($2, $3, $4, $5)`,
		byEvent, byMail, incidentID, what, at)
	if err != nil {
		return fmt.Errorf("store a notice: %w", err)
	}
	d.DB.AfterCommit(ctx, d.eventWanted.Notify)
	d.DB.AfterCommit(ctx, d.mailWanted.Notify)
	return nil
}

// follow passes a channel's notices to tell, oldest first, until ctx ends. They come
// again until they are settled, and other replicas may have the same ones.
func (d *Desk) follow(ctx context.Context, c channel, wanted loop.Notifier, tell func(context.Context, []notice) error) error {
	drain := func(ctx context.Context) error {
		for {
			var notices []notice
			err := d.DB.Select(ctx, &notices, `
				SELECT notices.seq AS key, kind, at, `+columns+` FROM notices JOIN incidents ON id = incident_id
				WHERE channel = $1 ORDER BY notices.seq LIMIT $2`, c, batch)
			if err != nil || len(notices) == 0 {
				return err
			}
			if err := tell(ctx, notices); err != nil {
				return err
			}
		}
	}
	for {
		if !loop.Retry(ctx, d.Log, "tell of incidents by "+string(c), drain) || !wanted.Wait(ctx, noticePoll) {
			return nil
		}
	}
}

// settle removes a notice, and reports false if it was gone already.
func (d *Desk) settle(ctx context.Context, c channel, n notice) (bool, error) {
	removed, err := d.DB.Exec(ctx, `DELETE FROM notices WHERE channel = $1 AND seq = $2`, c, n.Key)
	if err != nil {
		return false, fmt.Errorf("settle notice %s: %w", n.name(), err)
	}
	return removed > 0, nil
}
