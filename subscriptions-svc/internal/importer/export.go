package importer

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/audittrail"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	maxPageBytes = 2 << 20
	// readStep bounds what is read past the end of a page, since one subscription can have 200 KiB.
	readStep = 100
)

// cursor is where an export goes on: at a workspace, or after one of its subscriptions. Both are ordinals.
type cursor struct {
	workspace int64
	// after is negative until the workspace itself has been written.
	after int64
}

const cursorFormat = "%d_%d"

func parseCursor(offset string) (cursor, error) {
	at := cursor{after: -1}
	if offset == "" {
		return at, nil
	}
	if _, err := fmt.Sscanf(offset, cursorFormat, &at.workspace, &at.after); err != nil || *at.offset() != offset {
		return at, fault.Invalid("offset: must be the next_offset of an earlier page")
	}
	return at, nil
}

func (c cursor) offset() *string { return new(fmt.Sprintf(cursorFormat, c.workspace, c.after)) }

// Export implements postriderv1.ImportServiceServer. A page is answered only once its audit entry is stored.
func (s *Server) Export(ctx context.Context, req *postriderv1.ExportRequest) (*postriderv1.ExportResponse, error) {
	at, err := parseCursor(req.GetOffset())
	if err != nil {
		return nil, err
	}
	if acting := auth.CallerOf(ctx).WorkspaceID; acting != "" {
		if req.WorkspaceId = cmp.Or(req.GetWorkspaceId(), acting); req.GetWorkspaceId() != acting {
			return nil, fault.Invalid("workspace_id: the header Postrider-Workspace names another; send only one of the two")
		}
	}
	if id := req.GetWorkspaceId(); id != "" {
		if _, err := s.Workspaces.Terms(ctx, id); err != nil {
			return nil, err
		}
	}
	page, err := s.readPage(ctx, req, at)
	if err != nil {
		return nil, err
	}
	if req.GetSecrets() && req.GetOffset() == "" {
		if page.SigningKeys, err = s.SigningKeys.Export(ctx, req.GetWorkspaceId()); err != nil {
			return nil, err
		}
	}
	entry := audittrail.Entry{Action: "export.created", Target: cmp.Or(req.GetWorkspaceId(), "*"), Changes: audittrail.Changed("secrets", nil, req.GetSecrets())}
	entry.Changes.Add("workspaces", nil, len(page.GetWorkspaces()))
	entry.Changes.Add("subscriptions", nil, len(page.GetSubscriptions()))
	entry.Changes.Add("signing_keys", nil, len(page.GetSigningKeys()))
	return page, audittrail.WriteOperator(ctx, s.DB, auth.CallerOf(ctx), s.Now(), req.GetWorkspaceId(), entry)
}

func (s *Server) readPage(ctx context.Context, req *postriderv1.ExportRequest, at cursor) (*postriderv1.ExportResponse, error) {
	page, items, bytes := &postriderv1.ExportResponse{}, cmp.Or(req.GetLimit(), maxItems), maxPageBytes
	// take counts an item, or else ends the page before it.
	take := func(item proto.Message) bool {
		if items == 0 || bytes <= 0 || at.after < 0 && len(page.GetWorkspaces()) == maxWorkspaces {
			page.NextOffset = at.offset()
			return false
		}
		items, bytes = items-1, bytes-proto.Size(item)
		return true
	}
	for ; ; at = (cursor{at.workspace + 1, -1}) {
		w, ordinal, err := s.Workspaces.Export(ctx, at.workspace, req.GetWorkspaceId())
		if w == nil {
			return page, err
		}
		if ordinal != at.workspace {
			at = cursor{ordinal, -1}
		}
		if at.after < 0 {
			if !take(w) {
				return page, nil
			}
			page.Workspaces, at.after = append(page.Workspaces, w), 0
		}
		for more := true; more; {
			found, err := s.Subscriptions.Export(ctx, w.GetId(), at.after, readStep, req.GetSecrets())
			if err != nil {
				return nil, err
			}
			for _, exported := range found {
				if !take(exported.Item) {
					return page, nil
				}
				page.Subscriptions, at.after = append(page.Subscriptions, exported.Item), exported.Ordinal
			}
			more = len(found) == readStep
		}
	}
}
