package publish

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/matcher-svc/internal/revision"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Own is an event of Postrider's own. No schema applies to it, and one whose id is stored already, or whose workspace is erased, is passed over.
type Own struct {
	// ID is random if left empty. Subject is optional.
	WorkspaceID, ID, Type, Subject string
	Data                           []byte
	// OccurredAt is now, and ExpiresAt never, if left zero.
	OccurredAt, ExpiresAt time.Time
	// Revision is what the event is an observation of, or nil.
	Revision *peerv1.Revision
}

func (o Own) request() *postriderv1.PublishRequest {
	req := &postriderv1.PublishRequest{WorkspaceId: &o.WorkspaceID, Type: o.Type, Data: o.Data}
	if o.ID != "" {
		req.Id = &o.ID
	}
	if o.Subject != "" {
		req.Subject = &o.Subject
	}
	if !o.OccurredAt.IsZero() {
		req.OccurredAt = timestamppb.New(o.OccurredAt)
	}
	if !o.ExpiresAt.IsZero() {
		req.ExpiresAt = timestamppb.New(o.ExpiresAt)
	}
	return req
}

// PublishWithin matches and stores events in the context's transaction, so that they commit with the
// caller's own writes. It also tells the dispatcher of new revisions, with or without events.
func (b *Batcher) PublishWithin(ctx context.Context, events []Own, revisions ...*peerv1.Revision) error {
	_, err := b.PublishWithResults(ctx, events, revisions...)
	return err
}

// PublishWithResults is PublishWithin for a caller that needs to know what each event matched.
func (b *Batcher) PublishWithResults(ctx context.Context, events []Own, revisions ...*peerv1.Revision) (results []*postriderv1.PublishResponse, err error) {
	requests := make([]*postriderv1.PublishRequest, len(events))
	for i, own := range events {
		requests[i] = own.request()
	}
	c, err := newCall(announceRoute, "", requests)
	if err != nil {
		return nil, err
	}
	c.skipsErased = true
	for i, own := range events {
		c.events[i].givenRevision = own.Revision
	}

	err = b.DB.InTx(ctx, func(ctx context.Context) error {
		if err := revision.Record(ctx, b.DB, revisions, b.Now()); err != nil {
			return err
		}
		if len(events) == 0 {
			return writeRevisions(ctx, b.DB, revisions)
		}
		answers, err := b.accept(ctx, []*call{c}, revisions)
		if err != nil {
			return err
		}
		results = answers[0].results
		return answers[0].err
	})
	return results, err
}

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
