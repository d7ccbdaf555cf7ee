package dashboard

import (
	"encoding/json"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (v *visit) showWatches() error {
	listed, err := v.watches.ListWatchlists(v.ctx, &postriderv1.ListWatchlistsRequest{Offset: v.Form.Get("offset")})
	if err != nil {
		return err
	}
	return v.render("watches", content{"Watches": listed.GetWatchlists(), "Next": listed.GetNextOffset()})
}

// price returns a field as a JSON string, which keeps every digit.
func (f *form) price(name string) []byte {
	quoted, _ := json.Marshal(f.Text(name)) // a string always encodes
	return quoted
}

func (v *visit) createWatch() error {
	watch := &postriderv1.CreateWatchlistRequest{
		CanonicalProductId: v.Form.Text("canonical_product_id"), TargetPrice: v.Form.price("target_price"),
		Channel: "webhook", Email: v.Form.optional("email"), EveryRevision: v.Form.Has("every_revision"),
	}
	if watch.Email != nil {
		watch.Channel = "email"
	}
	v.onlyOnce()
	_, err := v.watches.CreateWatchlist(v.ctx, watch)
	if isRefusal(err, fault.DeliveryUnavailable) {
		err = fault.New(fault.DeliveryUnavailable, "email: mail is not set up here; leave this empty to get a webhook")
	}
	return v.finish(err, "/watches?done=watching", (*visit).showWatches)
}

func (v *visit) changeWatch() error {
	change := &postriderv1.UpdateWatchlistRequest{Id: v.id()}
	if v.Form.Has("active") {
		change.Active = new(v.Form.Get("active") == "true")
	} else {
		change.TargetPrice = v.Form.price("new_target")
	}
	_, err := v.watches.UpdateWatchlist(v.ctx, change)
	return v.finish(err, "/watches?done=watching", (*visit).showWatches)
}

func (v *visit) deleteWatch() error {
	_, err := v.watches.DeleteWatchlist(v.ctx, &postriderv1.DeleteWatchlistRequest{Id: v.id()})
	return v.finish(err, "/watches?done=unwatched", (*visit).showWatches)
}
