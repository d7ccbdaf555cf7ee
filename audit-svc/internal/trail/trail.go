// Package trail owns the audit trails: who changed what in a workspace, and what operators did. Each mode
// has a trail of its own, so that work in test mode cannot push out live entries.
package trail

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/postgres"
	"github.com/postrider-dev/postrider/internal/request"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the package's table.
func Migrations() postgres.Migrations { return postgres.Migrations{Owner: "trail", Files: migrations} }

// operatorTrail is the workspace id under which the operator's entries are kept.
const operatorTrail = ""

// Limits bound one trail.
type Limits struct {
	Entries   int
	Retention time.Duration
	// OperatorRetention alone bounds the operator's trail, so that nobody can push an entry out of it.
	OperatorRetention time.Duration
}

// Trail stores entries and serves AuditService.
type Trail struct {
	postriderv1.UnimplementedAuditServiceServer

	db     *postgres.DB
	now    func() time.Time
	limits Limits
}

// New returns the trail kept in db.
func New(db *postgres.DB, now func() time.Time, limits Limits) *Trail {
	return &Trail{db: db, now: now, limits: limits}
}

// Decode reads a row of the audit topic, and refuses one that Postgres could not store.
func Decode(payload []byte) ([]*peerv1.AuditRecord, error) {
	var row peerv1.AuditRecords
	if err := proto.Unmarshal(payload, &row); err != nil {
		return nil, err
	}
	return row.GetRecords(), request.CheckValues(&row)
}

// Append adds an entry for each record, and removes those that they push past the limit.
func (t *Trail) Append(ctx context.Context, records []*peerv1.AuditRecord) error {
	var (
		ids, workspaces, actions, actors, actorNames, vias, viaNames, abouts, targets, targetNames, times pq.StringArray
		modes                                                                                             pq.BoolArray
		changes                                                                                           pq.ByteaArray
	)
	for _, record := range records {
		encoded, err := proto.Marshal(&postriderv1.AuditEntry{Changes: record.GetChanges()})
		if err != nil {
			return fmt.Errorf("encode an audit entry's changes: %w", err)
		}
		ids = append(ids, ident.New("aud"))
		workspaces = append(workspaces, record.GetWorkspaceId())
		modes = append(modes, record.GetTestMode())
		actions = append(actions, record.GetAction())
		actors = append(actors, record.GetActor())
		actorNames = append(actorNames, record.GetActorName())
		vias = append(vias, record.GetVia())
		viaNames = append(viaNames, record.GetViaName())
		abouts = append(abouts, record.GetAboutWorkspaceId())
		targets = append(targets, record.GetTarget())
		targetNames = append(targetNames, record.GetTargetName())
		changes = append(changes, encoded)
		times = append(times, record.GetAt().AsTime().Format(time.RFC3339Nano))
	}
	_, err := t.db.Exec(ctx, `
		INSERT INTO entries (id, workspace_id, test_mode, action, actor, actor_name, via, via_name, about, target, target_name, changes, created_at)
		SELECT * FROM unnest(@ids::text[], @workspaces::text[], @modes::boolean[], @actions::text[], @actors::text[], @actor_names::text[],
			@vias::text[], @via_names::text[], array_replace(@abouts::text[], '', NULL), @targets::text[], @target_names::text[],
			@changes::bytea[], @times::timestamptz[])`,
		postgres.Args{
			"ids": ids, "workspaces": workspaces, "modes": modes, "actions": actions, "actors": actors, "actor_names": actorNames,
			"vias": vias, "via_names": viaNames, "abouts": abouts, "targets": targets, "target_names": targetNames, "changes": changes, "times": times,
		})
	if err != nil {
		return fmt.Errorf("add audit entries: %w", err)
	}
	return t.trim(ctx, workspaces, modes)
}

const trimStep = 5000

// trim removes the overflow of trails that have just grown, given one workspace
// and mode for each new entry. It skips locked rows, so replicas never wait for each other.
func (t *Trail) trim(ctx context.Context, workspaces pq.StringArray, modes pq.BoolArray) error {
	_, err := t.db.Exec(ctx, `
		DELETE FROM entries WHERE seq = ANY(ARRAY(
			SELECT seq FROM entries WHERE seq = ANY(ARRAY(
				SELECT overflow.seq
				FROM (SELECT DISTINCT * FROM unnest($1::text[], $2::boolean[]) AS t (workspace_id, test_mode) WHERE workspace_id <> '') AS grown,
				LATERAL (
					SELECT seq FROM entries WHERE workspace_id = grown.workspace_id AND test_mode = grown.test_mode
					ORDER BY created_at DESC, seq DESC OFFSET $3
				) AS overflow
				LIMIT $4))
			FOR UPDATE SKIP LOCKED))`,
		workspaces, modes, t.limits.Entries, len(workspaces)+trimStep)
	if err != nil {
		return fmt.Errorf("trim audit trails: %w", err)
	}
	return nil
}

// Prune removes expired entries in small steps.
func (t *Trail) Prune(ctx context.Context) error {
	const expired = `DELETE FROM entries WHERE seq = ANY(ARRAY(
		SELECT seq FROM entries WHERE %s AND created_at <= $1 ORDER BY created_at LIMIT $2 FOR UPDATE SKIP LOCKED))`
	return errors.Join(
		t.db.DeleteInSteps(ctx, fmt.Sprintf(expired, `workspace_id <> ''`), t.now().Add(-t.limits.Retention)),
		t.db.DeleteInSteps(ctx, fmt.Sprintf(expired, `workspace_id = '' AND NOT test_mode`), t.now().Add(-t.limits.OperatorRetention)),
	)
}

// Erase removes up to limit entries of a workspace's trails, and strips as many of the operator's
// entries about it, which then say only who did what to that id, and when. It returns how many it changed.
// Only a stripped entry has a null target_name, since Append stores an empty one.
func (t *Trail) Erase(ctx context.Context, workspaceID string, limit int) (rows int64, err error) {
	err = t.db.Get(ctx, &rows, `
		WITH removed AS (
			DELETE FROM entries WHERE seq = ANY(ARRAY(SELECT seq FROM entries WHERE workspace_id = $1 AND $1 <> '' LIMIT $2))
			RETURNING 1
		), stripped AS (
			UPDATE entries SET target = about, target_name = NULL, changes = NULL
			WHERE seq = ANY(ARRAY(SELECT seq FROM entries WHERE about = $1 AND target_name IS NOT NULL LIMIT $2))
			RETURNING 1
		)
		SELECT (SELECT count(*) FROM removed) + (SELECT count(*) FROM stripped)`, workspaceID, limit)
	if err != nil {
		return 0, fmt.Errorf("erase audit entries: %w", err)
	}
	return rows, nil
}
