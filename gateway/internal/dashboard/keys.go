package dashboard

import (
	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const keysPage = 50

func (rc *requestContext) showKeys() error {
	listed, err := rc.keys.ListKeys(rc.ctx, &postriderv1.ListKeysRequest{Operator: true, Offset: rc.Form.Get("offset"), Limit: new(int32(keysPage))})
	if err != nil {
		return err
	}
	if !rc.Form.Has("role") {
		rc.Form.Set("role", auth.RoleViewer)
	}
	return rc.render("keys", content{"Keys": listed.GetKeys(), "Next": listed.GetNextOffset()})
}

func (rc *requestContext) createKey() error {
	expires, _, err := rc.Form.span("expires_at")
	if err != nil {
		return rc.showRefusal(err, (*requestContext).showKeys)
	}
	key, err := rc.keys.CreatePublisherKey(rc.ctx, &postriderv1.CreatePublisherKeyRequest{
		Name: rc.Form.optional("name"), Role: rc.Form.optional("role"), ExpiresAt: expires,
	})
	if err != nil {
		return rc.showRefusal(err, (*requestContext).showKeys)
	}
	return rc.render("new-key", content{"Key": key})
}

func (rc *requestContext) revokeKey() error {
	if _, err := rc.keys.RevokeKey(rc.ctx, &postriderv1.RevokeKeyRequest{Id: rc.id()}); rc.unlessDeleted(err) != nil {
		return rc.showRefusal(err, (*requestContext).showKeys)
	}
	return rc.redirect(Root + "/keys?done=key-revoked")
}
