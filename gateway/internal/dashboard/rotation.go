package dashboard

import (
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (v *visit) showRotation() error {
	open, err := v.rotations.GetRotation(v.ctx, &postriderv1.GetRotationRequest{Id: v.id()})
	if err != nil && !isRefusal(err, fault.NotFound) {
		return err
	}
	return v.guideRotation(open)
}

// guideRotation takes the open rotation, or nil.
func (v *visit) guideRotation(open *postriderv1.Rotation) error {
	webhook, err := v.webhook()
	if err != nil {
		return err
	}
	return v.render("rotation", content{
		"Endpoint": webhook, "Open": open, "Activated": open == nil && v.Form.Get("done") == "activated",
		"Signing": v.signing(open.GetSecret(), open.GetPublicKey()),
	})
}

func (v *visit) prepareRotation() error {
	v.onlyOnce()
	prepared, err := v.rotations.PrepareRotation(v.ctx, &postriderv1.PrepareRotationRequest{Id: v.id()})
	if err != nil {
		return v.refuse(err, (*visit).showRotation)
	}
	return v.guideRotation(prepared)
}

func (v *visit) activateRotation() error {
	_, err := v.rotations.ActivateRotation(v.ctx, &postriderv1.ActivateRotationRequest{Id: v.id(), RotationId: v.Form.Get("rotation_id"), Confirm: true})
	return v.finish(err, endpointPath(v.id())+"/rotation?done=activated", (*visit).showRotation)
}

func (v *visit) cancelRotation() error {
	_, err := v.rotations.CancelRotation(v.ctx, &postriderv1.CancelRotationRequest{Id: v.id(), RotationId: v.Form.Get("rotation_id")})
	return v.finish(err, endpointPath(v.id())+"?done=rotation-ended", (*visit).showRotation)
}
