package incident

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func codeOf(_ any, err error) fault.Code {
	if refusal, ok := fault.From(err); ok {
		return refusal.Code
	}
	return ""
}

func TestAcknowledgementAloneIsNotRecovery(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(f.opening("wi_1"))
	assert.Equal(t, "open", f.list()[0].GetStatus())

	first, err := f.ack("wi_1")
	require.NoError(t, err)
	again, err := f.ack("wi_1")
	require.NoError(t, err)
	assert.EqualExportedValues(t, first, again)
	assert.Equal(t, "acknowledged", f.list()[0].GetStatus())
	audit, err := f.Trail.ListAuditEntries(f.asAcme, &postriderv1.ListAuditEntriesRequest{})
	require.NoError(t, err)
	require.Len(t, audit.GetEntries(), 1)
	entry := audit.GetEntries()[0]
	assert.Equal(t, []string{"incident.acknowledged", "key", "wi_1"}, []string{entry.GetAction(), entry.GetActor(), entry.GetTarget()})

	f.apply(f.resolution("wi_1"))
	assert.Equal(t, "resolved", f.list()[0].GetStatus())
	assert.Equal(t, fault.Conflict, codeOf(f.ack("wi_1")))
}

func TestOnlyTheSubscriptionsOwnerSeesItsIncidents(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(f.opening("wi_1"))
	hidden := func(caller auth.Caller, id string) {
		ctx := auth.WithCaller(t.Context(), caller)
		assert.Equal(t, fault.NotFound, codeOf(f.ListIncidents(ctx, &postriderv1.ListIncidentsRequest{Id: id})))
		assert.Equal(t, fault.NotFound, codeOf(f.AcknowledgeIncident(ctx, &postriderv1.AcknowledgeIncidentRequest{Id: id, IncidentId: "wi_1"})))
	}
	hidden(auth.Caller{WorkspaceID: "rival"}, "wh_1")
	hidden(auth.Caller{WorkspaceID: "acme", TestMode: true}, "wh_1")
	hidden(auth.Caller{WorkspaceID: "acme"}, "wh_unknown")
	assert.Equal(t, fault.NotFound, codeOf(f.ack("wi_unknown")))
	assert.Equal(t, fault.NotFound, codeOf(f.AcknowledgeIncident(f.asAcme, &postriderv1.AcknowledgeIncidentRequest{Id: "wh_2", IncidentId: "wi_1"})))
	assert.Equal(t, "open", f.list()[0].GetStatus())
	f.removed = true
	hidden(auth.Caller{WorkspaceID: "acme"}, "wh_1")
}

func TestIncidentsArePagedNewestFirstHoweverTheyArrived(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	oldest := f.opening("wi_1")
	f.clock.Advance(time.Hour)
	f.apply(f.opening("wi_2"), f.resolution("wi_2"), f.opening("wi_3"))
	f.apply(oldest)

	var ids []string
	for offset := new(""); offset != nil; {
		page, err := f.ListIncidents(f.asAcme, &postriderv1.ListIncidentsRequest{Id: "wh_1", Limit: new(int32(1)), Offset: *offset})
		require.NoError(t, err)
		ids, offset = append(ids, page.GetIncidents()[0].GetId()), page.NextOffset
	}
	assert.Equal(t, []string{"wi_3", "wi_2", "wi_1"}, ids)
}

func TestIncidentsGoThirtyDaysAfterTheirResolutionOrTheirSubscriptionsRemoval(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startTelling()
	keptAfter := func(wait time.Duration) (ids []string) {
		f.awaitAllTold()
		f.remindAfter(wait)
		require.NoError(t, f.Prune(t.Context()))
		require.NoError(t, f.DB.Select(t.Context(), &ids, `SELECT id FROM incidents ORDER BY id`))
		return ids
	}
	f.apply(f.opening("wi_1"), f.resolution("wi_1"), f.opening("wi_2"))
	_, err := f.ack("wi_2")
	require.NoError(t, err)
	assert.Equal(t, []string{"wi_1", "wi_2"}, keptAfter(30*day-time.Hour))
	assert.Equal(t, []string{"wi_2"}, keptAfter(time.Hour))
	f.locked(func() { f.removed = true })
	assert.Equal(t, []string{"wi_2"}, keptAfter(30*day))
	assert.Empty(t, keptAfter(day))
}
