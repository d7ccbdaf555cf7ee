package publish

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Announce publishes an event of Postrider's own. No schema applies to it, and an id that is stored already is success.
func (b *Batcher) Announce(ctx context.Context, req *peerv1.AnnounceRequest) error {
	sent := &postriderv1.PublishRequest{WorkspaceId: &req.WorkspaceId, Id: &req.Id, Type: req.GetType(), Data: req.GetData()}
	if req.GetSubject() != "" {
		sent.Subject = &req.Subject
	}
	if req.GetOccurredAt() != 0 {
		sent.OccurredAt = timestamppb.New(time.UnixMicro(req.GetOccurredAt()))
	}
	c, err := newCall(announceRoute, "", []*postriderv1.PublishRequest{sent})
	if err != nil {
		return err
	}
	_, err = b.submit(ctx, c)
	return err
}
