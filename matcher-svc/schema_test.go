package matcher_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const (
	nIsText   = `{"properties":{"n":{"type":"string"}}}`
	nIsNumber = `{"properties":{"n":{"type":"number"}}}`
)

func (f *fakeSubscriptions) putSchema(eventType, schema string) {
	f.change(&peerv1.ChangesResponse{EventTypes: []*peerv1.EventType{{Name: eventType, Schema: []byte(schema)}}})
}

func TestAChangeOfSchemaHoldsForTheVeryNextPublish(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, lenient := range []string{nIsNumber, ""} {
		f.feed.putSchema("order.paid", nIsText)
		for range 2 {
			_, err := f.client.Publish(t.Context(), order("acme", ""))
			requireRefusal(t, err, fault.SchemaViolation, "/n")
		}
		f.feed.putSchema("order.paid", lenient)
		f.publish(order("acme", ""))
	}
	require.Equal(t, 2, f.count("events"))
}

func TestAViolationRefusesItsWholeBatchAndNamesTheIndex(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.feed.putSchema("order.paid", nIsNumber)
	bad := order("acme", "")
	bad.Data = []byte(`{"n":"one"}`)

	_, err := f.publishBatch(order("acme", ""), bad)
	requireRefusal(t, err, fault.SchemaViolation, "events[1].data")
	require.Zero(t, f.count("events"))
}

func TestARepeatStaysADuplicateUnderAStricterSchema(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publish(order("acme", "1"))
	f.feed.putSchema("order.paid", nIsText)
	for range 2 {
		require.True(t, f.publish(order("acme", "1")).GetDuplicate())
	}
}

func TestASchemaThatDoesNotCompileStopsOnlyItsOwnType(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.feed.putSchema("parcel.sent", `{"type":7}`)
	f.publish(order("acme", ""))

	parcel := order("acme", "")
	parcel.Type = "parcel.sent"
	_, err := f.client.Publish(t.Context(), parcel)
	requireRefusal(t, err, fault.SchemaViolation, "put the event type again")
}
