package trail

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/ident"
	"github.com/postrider-dev/postrider/internal/request"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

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
		ids, workspaces, actions, actors, targets, times pq.StringArray
		modes                                            pq.BoolArray
	)
	for _, record := range records {
		ids = append(ids, ident.New("aud"))
		workspaces = append(workspaces, record.GetWorkspaceId())
		modes = append(modes, record.GetTestMode())
		actions = append(actions, record.GetAction())
		actors = append(actors, record.GetActor())
		targets = append(targets, record.GetTarget())
		times = append(times, record.GetAt().AsTime().Format(time.RFC3339Nano))
	}
	_, err := t.db.Exec(ctx, `
		INSERT INTO entries (id, workspace_id, test_mode, action, actor, target, created_at)
		SELECT * FROM unnest($1::text[], $2::text[], $3::boolean[], $4::text[], $5::text[], $6::text[], $7::timestamptz[])`,
		ids, workspaces, modes, actions, actors, targets, times)
	if err != nil {
		return fmt.Errorf("add audit entries: %w", err)
	}
	return t.trim(ctx, workspaces, modes)
}
