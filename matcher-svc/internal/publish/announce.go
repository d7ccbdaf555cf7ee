package publish

import (
	"context"
	"time"

	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Announce publishes another service's event as one of Postrider's own. An id that is stored already is success.
func (b *Batcher) Announce(ctx context.Context, req *peerv1.AnnounceRequest) error {
	own := Own{WorkspaceID: req.GetWorkspaceId(), Type: req.GetType(), Subject: req.GetSubject(), Data: req.GetData()}
	if req.GetOccurredAt() != 0 {
		own.OccurredAt = time.UnixMicro(req.GetOccurredAt())
	}
	sent := own.request()
	// Announcements are retried, so an empty id is refused and not made up.
	sent.Id = &req.Id
	c, err := newCall(announceRoute, "", []*postriderv1.PublishRequest{sent})
	if err != nil {
		return err
	}
	_, err = b.submit(ctx, c)
	return err
}
