package mail

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"
)

const (
	poll = time.Second
	// lease is how long a dead replica delays the message that it was sending.
	lease         = sendTimeout + 15*time.Second
	longestWait   = 5 * time.Minute
	recordTimeout = 5 * time.Second
)

type queued struct {
	Message

	Seq       int64
	Tries     int
	CreatedAt time.Time `db:"created_at"`
}

// Run sends what is due until ctx ends.
func (q *Queue) Run(ctx context.Context) error {
	if q.server == nil {
		return nil
	}
	return q.enqueued.Run(ctx, poll, q.log, "send mail", q.drain)
}

// drain sends one message of each workspace in turn. It stops at the first failure of the server itself, which the other messages would only repeat.
func (q *Queue) drain(ctx context.Context) error {
	var last *string
	for {
		m, err := q.claim(ctx, last)
		if errors.Is(err, sql.ErrNoRows) && last != nil {
			m, err = q.claim(ctx, nil)
		}
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("claim mail: %w", err)
		}
		last = &m.WorkspaceID
		result, cause := q.try(ctx, m)
		if err := q.record(ctx, m, result, cause); err != nil {
			return fmt.Errorf("record a try of mail %s: %w", m.ID, err)
		}
		if result == unavailable {
			return nil
		}
	}
}

// try sends a message, unless it has expired or its workspace has been erased.
func (q *Queue) try(ctx context.Context, m queued) (outcome, error) {
	if m.ExpiresAt != nil && !m.ExpiresAt.After(q.now()) {
		return unwanted, nil
	}
	if q.Erased != nil && m.WorkspaceID != "" {
		if erased, err := q.Erased(ctx, m.WorkspaceID); err != nil {
			return unavailable, err
		} else if erased {
			return unwanted, nil
		}
	}
	return q.server.send(ctx, m)
}

// claim takes the oldest due message of the first workspace that follows after, or of the first of all.
func (q *Queue) claim(ctx context.Context, after *string) (m queued, err error) {
	now := q.now()
	err = q.db.Get(ctx, &m, `
		UPDATE messages SET due_at = $2, tries = tries + 1 WHERE seq = (
			SELECT seq FROM messages AS m
			WHERE due_at <= $1 AND ($3::text IS NULL OR workspace_id > $3)
				AND NOT EXISTS (SELECT FROM messages WHERE thread = m.thread AND recipient = m.recipient AND seq < m.seq)
			ORDER BY workspace_id, due_at, seq LIMIT 1 FOR UPDATE SKIP LOCKED)
		RETURNING seq, id, workspace_id, recipient, subject, body, created_at, expires_at, tries`,
		now, now.Add(lease), after)
	return m, err
}

// record ignores cancellation, so that a message sent just before shutdown is not sent twice.
func (q *Queue) record(ctx context.Context, m queued, result outcome, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	switch result {
	case deferred, unavailable:
		q.log.Warn("mail was not taken and will be retried", zap.String("id", m.ID), zap.Int("tries", m.Tries), zap.Error(cause))
		_, err := q.db.Exec(ctx, `UPDATE messages SET due_at = $2 WHERE seq = $1 AND tries = $3`, m.Seq, q.now().Add(waitAfter(m.Tries)), m.Tries)
		return err
	case refused:
		q.log.Warn("mail was refused for good and is dropped", zap.String("id", m.ID), zap.Error(cause))
	}
	_, err := q.db.Exec(ctx, `DELETE FROM messages WHERE seq = $1`, m.Seq)
	return err
}

// waitAfter doubles from a second. It replays the sequence, since only the number of tries is stored.
func waitAfter(tries int) (wait time.Duration) {
	waits := backoff.ExponentialBackOff{InitialInterval: time.Second, MaxInterval: longestWait, Multiplier: 2}
	for ; tries > 0 && wait < longestWait; tries-- {
		wait = waits.NextBackOff()
	}
	return wait
}
