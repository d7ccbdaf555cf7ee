package subscription

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lib/pq"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/postrider-dev/postrider/internal/fault"
	peerv1 "github.com/postrider-dev/postrider/proto/postrider/peer/v1"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// Exported is a subscription in the form that import takes, and its place among its workspace's.
type Exported struct {
	Item    *postriderv1.ImportedSubscription
	Ordinal int64
}

// Export returns up to limit of a workspace's live subscriptions whose ordinals follow after, oldest first.
func (r *Registry) Export(ctx context.Context, workspaceID string, after int64, limit int, withSecrets bool) ([]Exported, error) {
	var found []record
	err := r.db.Select(ctx, &found, `
		SELECT `+recordColumns+` FROM subscriptions
		WHERE workspace_id = $1 AND NOT test_mode AND removed_at IS NULL AND NOT retired AND ordinal > $2 ORDER BY ordinal LIMIT $3`,
		workspaceID, after, limit)
	if err != nil {
		return nil, fmt.Errorf("read subscriptions to export: %w", err)
	}
	exported := make([]Exported, len(found))
	for i, s := range found {
		exported[i] = Exported{s.exported(), s.Ordinal}
		if withSecrets {
			if err := r.addSecrets(exported[i].Item, s); err != nil {
				return nil, err
			}
		}
	}
	return exported, nil
}

// exported opens no credentials. It has the fields of the route that made the subscription.
func (s *record) exported() *postriderv1.ImportedSubscription {
	item := &postriderv1.ImportedSubscription{
		WorkspaceId: s.WorkspaceID, Id: &s.ID, Unsigned: !s.Signature.hasKey(),
		Enabled: &s.Enabled, DisabledReason: s.DisabledReason, CreatedAt: timestamppb.New(s.CreatedAt),
		Description: s.Description, RateLimit: s.RateLimit, Ordering: new(cmp.Or(s.Ordering, Unordered)), Body: s.Body, KeepResponses: &s.KeepResponses,
		Destination: s.Destination.Message(), Auth: s.Auth.Message(),
		SecretsOmitted: s.Signature.hasKey() || len(s.HeaderNames) > 0 || s.Auth != "" || s.TLS != "" || s.hasSealedDestination(),
	}
	if s.MaxConcurrency != defaultMaxConcurrency {
		item.MaxConcurrency = &s.MaxConcurrency
	}
	switch url := orNil(s.URL); {
	case s.Name != "":
		item.Name, item.WebhookUrl, item.Events, item.Prefilter = &s.Name, url, s.Events, s.Filter
		if len(s.Filter) == 0 {
			item.Prefilter = []byte("{}")
		}
	case s.FilterKind != nil:
		item.Url, item.EventTypes, item.FilterKind, item.FilterValue = url, s.Events, s.FilterKind, []byte(*s.FilterValue)
	default:
		item.Url, item.Events, item.Filter = url, s.Events, s.Filter
	}
	return item
}

// addSecrets completes an item with the record's keys and credentials.
func (r *Registry) addSecrets(item *postriderv1.ImportedSubscription, s record) error {
	var c peerv1.Credentials
	if r.keys.OpenMessage(s.SealedCredentials, s.ID, &c) != nil {
		return fault.New(fault.Conflict, "id: %s of the workspace %s has credentials that ENCRYPTION_KEYS no longer opens; restore that key, or delete the subscription", s.ID, s.WorkspaceID)
	}
	item.SecretsOmitted, item.Unsigned = false, !s.Signature.hasKey()
	item.Secret, item.PrivateKey = keyTexts(c.GetCurrent())
	if c.GetPrevious() != nil && c.GetPreviousUntil().AsTime().After(r.now()) {
		item.PreviousKey = &postriderv1.PreviousKey{SignsUntil: c.GetPreviousUntil()}
		item.PreviousKey.Secret, item.PreviousKey.PrivateKey = keyTexts(c.GetPrevious())
	}
	item.Headers, item.Auth, item.Tls = c.GetHeaders(), c.GetAuth(), c.GetTls()
	item.Destination = cmp.Or(c.GetDestination(), item.GetDestination())
	return nil
}

func keyTexts(key *peerv1.SigningKey) (secret, privateKey *string) {
	return orNil(key.GetHmacSecret()), orNil(cmp.Or(key.GetEd25519PrivateKey(), key.GetEcdsaPrivateKey()))
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// RestoreSecrets gives the items of an export without secrets those that are stored. It returns each item's refusal, or nil.
func (r *Registry) RestoreSecrets(ctx context.Context, items []*postriderv1.ImportedSubscription) ([]error, error) {
	refusals := make([]error, len(items))
	var ids []string
	for _, item := range items {
		if item.GetSecretsOmitted() {
			ids = append(ids, item.GetId())
		}
	}
	if len(ids) == 0 {
		return refusals, nil
	}
	var found []record
	err := r.db.Select(ctx, &found, `SELECT `+recordColumns+` FROM subscriptions WHERE id = ANY($1) AND removed_at IS NULL`, pq.Array(ids))
	if err != nil {
		return nil, fmt.Errorf("read the subscriptions whose secrets an import omits: %w", err)
	}
	stored := map[string]record{}
	for _, s := range found {
		stored[s.ID] = s
	}
	for i, item := range items {
		switch s, exists := stored[item.GetId()]; {
		case !item.GetSecretsOmitted():
		case !exists:
			refusals[i] = fault.Invalid("secrets_omitted: it was exported without its secrets, and does not exist here; export it again with secrets")
		case item.Secret != nil, item.PrivateKey != nil, item.GetPreviousKey() != nil, item.GetTls() != nil, len(item.GetHeaders()) > 0,
			!proto.Equal(item.GetAuth(), s.Auth.Message()), !proto.Equal(item.GetDestination(), s.Destination.Message()):
			refusals[i] = fault.Invalid("secrets_omitted: the stored keys, headers, auth, tls and destination would be kept, and the item has others; " +
				"give all of them whole, and remove this field")
		default:
			refusals[i] = r.addSecrets(item, s)
		}
	}
	return refusals, nil
}
