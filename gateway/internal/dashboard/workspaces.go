package dashboard

import (
	"cmp"
	"maps"
	"slices"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const mostTroubled = 25

// standing is a workspace as the operator sees it.
type standing struct {
	*postriderv1.Workspace
	Incidents, Waiting int64
}

func (v *visit) showWorkspaces() error {
	search, offset := v.Form.Text("search"), v.Form.Get("offset")
	listed, err := v.workspaces.ListWorkspaces(v.ctx, &postriderv1.ListWorkspacesRequest{Search: search, Offset: offset})
	if err != nil {
		return err
	}
	incidents, err := v.incidents.CountIncidents(v.ctx, &postriderv1.CountIncidentsRequest{})
	if err != nil {
		return err
	}
	backlogs, err := v.metrics.CountBacklogs(v.ctx, &postriderv1.CountBacklogsRequest{})
	if err != nil {
		return err
	}
	unresolved, waiting := incidents.GetUnresolved(), backlogs.GetWaiting()
	var all, troubled []standing
	for _, w := range listed.GetWorkspaces() {
		all = append(all, standing{w, unresolved[w.GetId()], waiting[w.GetId()]})
	}
	overview := search == "" && offset == ""
	if overview {
		for _, id := range worstFirst(unresolved, waiting) {
			w, err := v.workspaces.GetWorkspace(v.ctx, &postriderv1.GetWorkspaceRequest{Id: id})
			if err != nil {
				return err
			}
			troubled = append(troubled, standing{w, unresolved[id], waiting[id]})
		}
	}
	return v.render("workspaces", content{"All": all, "Overview": overview, "Troubled": troubled, "Next": listed.GetNextOffset()})
}

func worstFirst(unresolved, waiting map[string]int64) []string {
	ids := asSet(slices.AppendSeq(slices.Collect(maps.Keys(unresolved)), maps.Keys(waiting)))
	slices.SortStableFunc(ids, func(a, b string) int {
		return cmp.Or(cmp.Compare(unresolved[b], unresolved[a]), cmp.Compare(waiting[b], waiting[a]))
	})
	return ids[:min(len(ids), mostTroubled)]
}
