package incident

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

type eventData struct {
	IncidentID     string     `json:"incident_id"`
	SubscriptionID string     `json:"subscription_id"`
	Cause          string     `json:"cause"`
	ErrorCode      *string    `json:"error_code"`
	HTTPStatus     *int32     `json:"http_status"`
	OpenedAt       time.Time  `json:"opened_at"`
	ResolvedAt     *time.Time `json:"resolved_at"`
}

// RunEvents publishes notices as events until ctx ends. The matcher ignores a repeated id.
func (d *Desk) RunEvents(ctx context.Context) error {
	return d.follow(ctx, byEvent, d.eventWanted, func(ctx context.Context, notices []notice) error {
		for _, n := range notices {
			if err := d.announce(ctx, n); err != nil {
				return fmt.Errorf("announce %s: %w", n.name(), err)
			}
			if _, err := d.settle(ctx, byEvent, n); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *Desk) announce(ctx context.Context, n notice) error {
	data := eventData{
		IncidentID: n.ID, SubscriptionID: n.SubscriptionID, Cause: n.Cause,
		ErrorCode: n.ErrorCode, HTTPStatus: n.HTTPStatus, OpenedAt: n.OpenedAt.UTC(),
	}
	if n.Kind == resolved { // an event says the same however late it is told
		data.ResolvedAt = new(n.At.UTC())
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	_, err = d.Events.Announce(ctx, &peerv1.AnnounceRequest{
		WorkspaceId: n.WorkspaceID,
		Id:          "evt_" + n.name(),
		Type:        ident.IncidentEventPrefix + string(n.Kind),
		Subject:     n.SubscriptionID,
		Data:        encoded,
		OccurredAt:  n.At.UnixMicro(),
	})
	if refusal, ok := fault.From(err); ok && (refusal.Code == fault.InvalidRequest || refusal.Code == fault.NotFound) {
		// It would fail for ever, and hold back every notice behind it.
		d.Log.Error("dropped an incident event that the matcher refused", zap.String("notice", n.name()), zap.Error(err))
		return nil
	}
	return err
}
