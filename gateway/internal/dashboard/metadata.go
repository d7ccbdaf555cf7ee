package dashboard

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func (rc *requestContext) showMetadata() error {
	w, err := rc.workspaces.GetWorkspace(rc.ctx, &postriderv1.GetWorkspaceRequest{Id: rc.Account.GetWorkspaceId()})
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if len(w.GetMetadata()) > 0 {
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(w.GetMetadata()); err != nil {
			return err
		}
	}
	if rc.Form.refusal == nil {
		rc.Form.Set("metadata", text.String())
	}
	return rc.render("metadata", content{"Metadata": text.String()})
}

func (rc *requestContext) saveMetadata() error {
	request := &postriderv1.UpdateWorkspaceRequest{Id: rc.Account.GetWorkspaceId(), UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"metadata"}}}
	if text := rc.Form.json("metadata"); text != nil && json.Unmarshal(text, &request.Metadata) != nil {
		refusal := fault.Invalid(`metadata: must be a JSON object whose values are strings, such as {"domain": "shop.example"}`)
		return rc.showRefusal(refusal, (*requestContext).showMetadata)
	}
	_, err := rc.workspaces.UpdateWorkspace(rc.ctx, request)
	return rc.finish(err, "/metadata?done=saved", (*requestContext).showMetadata)
}
