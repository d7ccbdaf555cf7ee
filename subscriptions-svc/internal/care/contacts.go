package care

import (
	"context"
	"fmt"
	"net/url"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
)

const maxContacts = 1000

// Contacts implements peerv1.CareServiceServer.
func (s *Server) Contacts(ctx context.Context, req *peerv1.ContactsRequest) (*peerv1.ContactsResponse, error) {
	if len(req.GetSubscriptionIds()) > maxContacts {
		return nil, fault.Invalid("subscription_ids: ask for at most %d at once", maxContacts)
	}
	var rows []struct {
		ID, URL, Description, Name, Email string
		WorkspaceID                       string `db:"workspace_id"`
		TestMode                          bool   `db:"test_mode"`
	}
	err := s.db.Select(ctx, &rows, `
		SELECT s.id, s.url, coalesce(s.description, '') AS description, s.workspace_id, s.test_mode,
			w.name, coalesce(w.contact_email, '') AS email
		FROM subscriptions s JOIN workspaces w ON w.id = s.workspace_id
		WHERE s.id = ANY($1) AND s.removed_at IS NULL`,
		pq.Array(req.GetSubscriptionIds()))
	if err != nil {
		return nil, fmt.Errorf("read contacts: %w", err)
	}
	var reply peerv1.ContactsResponse
	for _, row := range rows {
		reply.Contacts = append(reply.Contacts, &peerv1.Contact{
			SubscriptionId: row.ID,
			WorkspaceId:    row.WorkspaceID,
			TestMode:       row.TestMode,
			WorkspaceName:  row.Name,
			Email:          row.Email,
			Origin:         origin(row.URL),
			Description:    row.Description,
		})
	}
	return &reply, nil
}

func origin(destination string) string {
	u, err := url.Parse(destination)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}
