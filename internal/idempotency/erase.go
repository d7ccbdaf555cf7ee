package idempotency

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lib/pq"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// erasedReply stands in place of a reply that has been erased. Its key stays taken, so that the request has no second effect.
const erasedReply = "erased"

// concerns is the set of what a call's reply must be erased with: workspace ids, and events as eventConcern names them.
type concerns map[string]bool

type concernsKey struct{}

// eventConcern has a slash, which no workspace id has.
func eventConcern(key int64) string { return "event/" + strconv.FormatInt(key, 10) }

// ConcernsWorkspace has the call's reply, if that is stored, erased with a workspace.
// The caller's own, and any in a field of the request named workspace_id, need no call.
func ConcernsWorkspace(ctx context.Context, id string) { note(ctx, id) }

// ConcernsEvent has the call's reply, if that is stored, erased with an event.
func ConcernsEvent(ctx context.Context, key int64) { note(ctx, eventConcern(key)) }

func note(ctx context.Context, concern string) {
	if all, stored := ctx.Value(concernsKey{}).(concerns); stored {
		all[concern] = true
	}
}

// addNamed adds the workspaces that a request names, itself or in the items of its lists.
func (c concerns) addNamed(request protoreflect.Message) {
	request.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.Name() == "workspace_id" {
			c[value.String()] = true
		} else if field.IsList() && field.Message() != nil {
			for i := range value.List().Len() {
				c.addNamed(value.List().Get(i).Message())
			}
		}
		return true
	})
}

// array is never NULL, which marks the replies of an earlier release.
func (c concerns) array() pq.StringArray {
	delete(c, "")
	return slices.AppendSeq(pq.StringArray{}, maps.Keys(c))
}

// EraseWorkspace deletes up to limit replies that concern a workspace, so that a later one with its id finds no key taken.
// It returns how many replies it changed. Call it until that is zero.
func (r *Replies) EraseWorkspace(ctx context.Context, id string, limit int) (int64, error) {
	deleted, err := r.db.Exec(ctx, `
		DELETE FROM idempotent_replies WHERE scope = ANY(ARRAY(SELECT scope FROM idempotent_replies WHERE concerns && $1 LIMIT $2))`, pq.StringArray{id}, limit)
	if err != nil {
		return 0, fmt.Errorf("delete a workspace's replies: %w", err)
	}
	blanked, err := r.blank(ctx, pq.StringArray{}, limit)
	return deleted + blanked, err
}

// EraseEvents erases the replies that concern some events.
func (r *Replies) EraseEvents(ctx context.Context, keys []int64) error {
	if len(keys) == 0 {
		return nil
	}
	events := make(pq.StringArray, len(keys))
	for i, key := range keys {
		events[i] = eventConcern(key)
	}
	const step = 500
	for {
		if blanked, err := r.blank(ctx, events, step); err != nil || blanked < step {
			return err
		}
	}
}

// blank also takes the replies of an earlier release, which may concern anything. Those last only a day past an upgrade.
func (r *Replies) blank(ctx context.Context, events pq.StringArray, limit int) (int64, error) {
	var scopes [][]byte
	err := r.db.Select(ctx, &scopes, `
		(SELECT scope FROM idempotent_replies WHERE concerns && $1 LIMIT $2)
		UNION ALL
		(SELECT scope FROM idempotent_replies WHERE concerns IS NULL AND stored IS NOT NULL LIMIT $2)`, events, limit)
	if err != nil || len(scopes) == 0 {
		return 0, err
	}
	_, err = r.db.Exec(ctx, `
		UPDATE idempotent_replies r SET stored = blanks.stored, concerns = ARRAY(SELECT unnest(concerns) EXCEPT SELECT unnest(@events::text[]))
		FROM @blanks WHERE r.scope = blanks.scope`,
		postgres.Args{"events": events, "blanks": postgres.TableOf(scopes,
			postgres.Bytes("scope", func(scope []byte) []byte { return scope }),
			postgres.Bytes("stored", func(scope []byte) []byte { return r.seal([]byte(erasedReply), scope) }))})
	if err != nil {
		return 0, fmt.Errorf("erase replies: %w", err)
	}
	return int64(len(scopes)), nil
}
