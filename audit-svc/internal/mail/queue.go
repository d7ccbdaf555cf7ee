// Package mail owns outgoing mail: a queue in Postgres, and handing it to an
// SMTP server at least once. It knows nothing of what the messages are about.
package mail

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"time"

	"github.com/lib/pq"
	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/loop"
	"github.com/postrider-dev/postrider/internal/postgres"
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the package's table.
func Migrations() postgres.Migrations { return postgres.Migrations{Owner: "mail", Files: migrations} }

// Message is a plain-text mail to one address. Subject and Body may hold customers' text.
type Message struct {
	// ID is unique to the message, and every try has the Message-ID made from it.
	ID string
	// WorkspaceID says whose turn the message takes.
	WorkspaceID string `db:"workspace_id"`
	// Thread is optional. Messages with the same thread and address leave in the order of their enqueuing.
	Thread  string
	To      string `db:"recipient"`
	Subject string
	Body    string
	// ExpiresAt is optional. A message that has not left by then is dropped.
	ExpiresAt *time.Time `db:"expires_at"`
}

// Queue keeps messages until the server has taken them, or refused their recipient for good.
type Queue struct {
	// Erased, if set, is asked before each try. It reports whether a workspace is gone, and its mail with it.
	Erased func(ctx context.Context, workspaceID string) (bool, error)

	db       *postgres.DB
	server   *Server
	now      func() time.Time
	log      *zap.Logger
	enqueued loop.Notifier
}

// NewQueue returns the queue kept in db. With a nil server, mail is off.
func NewQueue(db *postgres.DB, server *Server, now func() time.Time, log *zap.Logger) *Queue {
	return &Queue{db: db, server: server, now: now, log: log, enqueued: loop.NewNotifier()}
}

// Enqueue stores a message. Call it inside the transaction that causes the message.
// It does nothing if mail is off, if there is no address, or if that ID is waiting already.
func (q *Queue) Enqueue(ctx context.Context, m Message) error {
	if q.server == nil || m.To == "" {
		return nil
	}
	_, err := q.db.Exec(ctx, `
		INSERT INTO messages (id, thread, recipient, subject, body, created_at, due_at, expires_at, workspace_id)
		VALUES ($1, $2, $3, $4, $5, $6, $6, $7, $8) ON CONFLICT (id) DO NOTHING`,
		m.ID, cmp.Or(m.Thread, m.ID), m.To, m.Subject, m.Body, q.now(), m.ExpiresAt, m.WorkspaceID)
	if err != nil {
		return fmt.Errorf("enqueue mail: %w", err)
	}
	q.db.AfterCommit(ctx, q.enqueued.Notify)
	return nil
}

// DropThreads deletes the messages of some threads that name no workspace.
func (q *Queue) DropThreads(ctx context.Context, threads []string) error {
	if _, err := q.db.Exec(ctx, `DELETE FROM messages WHERE thread = ANY($1) AND workspace_id = ''`, pq.StringArray(threads)); err != nil {
		return fmt.Errorf("drop threads of mail: %w", err)
	}
	return nil
}
