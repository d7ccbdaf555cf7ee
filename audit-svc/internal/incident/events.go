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
func (s *Service) RunEvents(ctx context.Context) error {
	return s.consume(ctx, byEvent, s.eventNotifier, func(ctx context.Context, notices []notice) error {
		for _, n := range notices {
			if err := s.publishEvent(ctx, n); err != nil {
				return fmt.Errorf("announce %s: %w", n.name(), err)
			}
			if _, err := s.deleteNotice(ctx, byEvent, n); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Service) publishEvent(ctx context.Context, n notice) error {
	data := eventData{
		IncidentID: n.ID, SubscriptionID: n.SubscriptionID, Cause: n.Cause,
		ErrorCode: n.ErrorCode, HTTPStatus: n.HTTPStatus, OpenedAt: n.OpenedAt.UTC(),
	}
	if n.Kind == resolved { // only then, so that a delayed event has the same content
		data.ResolvedAt = new(n.At.UTC())
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	_, err = s.Events.Announce(ctx, &peerv1.AnnounceRequest{
		WorkspaceId: n.WorkspaceID,
		Id:          "evt_" + n.name(),
		Type:        ident.IncidentEventPrefix + string(n.Kind),
		Subject:     n.SubscriptionID,
		Data:        encoded,
		OccurredAt:  n.At.UnixMicro(),
	})
	refusal, refused := fault.From(err)
	if refused && refusal.Code == fault.NotFound { // the workspace has been erased
		return nil
	}
	if refused && refusal.Code == fault.InvalidRequest {
		// It would fail for ever, and hold back every notice behind it.
		s.Log.Error("dropped an incident event that the matcher refused", zap.String("notice", n.name()), zap.Error(err))
		return nil
	}
	return err
}
