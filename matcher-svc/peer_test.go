package matcher_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/outbox"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

func (f *fixture) find(audience, id string) *peerv1.MatchedEvent {
	f.t.Helper()
	found, err := f.events.FindEvent(f.t.Context(), &peerv1.FindEventRequest{Audience: audience, Id: id})
	require.NoError(f.t, err)
	return found.GetEvent()
}

func TestReservedKeysAreNotGivenToEvents(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	reserved, err := f.events.ReserveKeys(t.Context(), &peerv1.ReserveKeysRequest{Count: 100_000})
	require.NoError(t, err)
	f.publish(order("acme", "1"))
	require.GreaterOrEqual(t, f.find("acme", "1").GetKey(), reserved.GetFirst()+100_000)

	for _, count := range []int32{-1, 0, 100_001} {
		_, err := f.events.ReserveKeys(t.Context(), &peerv1.ReserveKeysRequest{Count: count})
		requireRefusal(t, err, fault.InvalidRequest, "count")
	}
}

func TestAnEventIsFoundByteForByteOnlyUnderItsAudience(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	sent := order("acme", "1")
	sent.Data = []byte(`{ "n": 1.0, "n": 2 }`)
	f.publish(sent)

	require.Equal(t, sent.GetData(), f.find("acme", "1").GetData())
	require.Nil(t, f.find("globex", "1"))
	require.Nil(t, f.find("", "1"))
	require.Nil(t, f.find("acme", "2"))
}

func TestAnIncidentIsAnnouncedOnceToTheOthersThatNameIt(t *testing.T) {
	t.Parallel()
	const opened = "webhook.incident.opened"
	f := newFixture(t)
	f.feed.put(subscription("failing", "acme", opened), subscription("pager", "acme", "*", opened),
		subscription("everything", "acme", "*", "webhook.*"), subscription("foreign", "globex", opened))
	f.feed.putSchema(opened, `{"required":["nothing-of-ours"]}`)

	for _, data := range []string{`{"n":1}`, `{"n":1}`, `{"n":2}`} {
		_, err := f.events.Announce(t.Context(), &peerv1.AnnounceRequest{
			WorkspaceId: "acme", Id: "inc_1", Type: opened, Subject: "failing", Data: []byte(data), OccurredAt: 42,
		})
		require.NoError(t, err)
	}

	events := f.take()
	require.Len(t, events, 1)
	require.JSONEq(t, `{"n":1}`, string(events[0].GetData()))
	require.EqualValues(t, 42, events[0].GetOccurredAt())
	require.Len(t, events[0].GetMatches(), 1)
	require.Equal(t, "pager", events[0].GetMatches()[0].GetSubscriptionId())
}

func TestOnlyAServiceMayStreamTheOutbox(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for key, want := range map[string]codes.Code{
		"": codes.Unauthenticated, publisherKey: codes.PermissionDenied, workspaceKey: codes.PermissionDenied, serviceToken: codes.OK,
	} {
		stream, err := peerv1.NewOutboxServiceClient(f.dial(f.address, key)).Stream(t.Context())
		require.NoError(t, err)
		_ = stream.Send(&peerv1.StreamRequest{Topic: string(outbox.Matches)}) // Recv reports a refusal
		_, err = stream.Recv()
		require.Equal(t, want, status.Code(err), key)
	}
}
