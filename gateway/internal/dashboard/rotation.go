package dashboard

import (
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (rc *requestContext) showRotation() error {
	open, err := rc.rotations.GetRotation(rc.ctx, &postriderv1.GetRotationRequest{Id: rc.id()})
	if err != nil && !isRefusal(err, fault.NotFound) {
		return err
	}
	return rc.renderRotation(open)
}

// renderRotation takes the open rotation, or nil.
func (rc *requestContext) renderRotation(open *postriderv1.Rotation) error {
	webhook, err := rc.webhook()
	if err != nil {
		return err
	}
	return rc.render("rotation", content{
		"Endpoint": webhook, "Open": open, "Activated": open == nil && rc.Form.Get("done") == "activated",
		"Signing": rc.signing(open.GetSecret(), open.GetPublicKey()),
	})
}

func (rc *requestContext) prepareRotation() error {
	rc.sendIdempotencyKey()
	prepared, err := rc.rotations.PrepareRotation(rc.ctx, &postriderv1.PrepareRotationRequest{Id: rc.id()})
	if err != nil {
		return rc.showRefusal(err, (*requestContext).showRotation)
	}
	return rc.renderRotation(prepared)
}

func (rc *requestContext) activateRotation() error {
	_, err := rc.rotations.ActivateRotation(rc.ctx, &postriderv1.ActivateRotationRequest{Id: rc.id(), RotationId: rc.Form.Get("rotation_id"), Confirm: true})
	return rc.finish(err, endpointPath(rc.id())+"/rotation?done=activated", (*requestContext).showRotation)
}

func (rc *requestContext) cancelRotation() error {
	_, err := rc.rotations.CancelRotation(rc.ctx, &postriderv1.CancelRotationRequest{Id: rc.id(), RotationId: rc.Form.Get("rotation_id")})
	return rc.finish(err, endpointPath(rc.id())+"?done=rotation-ended", (*requestContext).showRotation)
}
