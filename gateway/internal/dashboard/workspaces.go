package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/portal"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	overviewPage = 25
	// countedBacklogs is the most workspaces that CountBacklogs names.
	countedBacklogs = 100
)

// workspaceRow is a workspace as the operator sees it.
type workspaceRow struct {
	*postriderv1.Workspace
	Open, Acknowledged, Waiting int64
	// Unknown is set if those could not be read.
	Unknown bool
	// Section is the page that its incidents lead to.
	Section string
}

// holdRow is a hold with its workspace, which is nil for broadcasts.
type holdRow struct {
	*postriderv1.Hold
	Workspace *postriderv1.Workspace
}

// troubles are the counts of every workspace that has any, by id.
type troubles struct {
	open, unresolved, waiting map[string]int64
	unknown                   bool
	section                   string
}

func (t troubles) row(w *postriderv1.Workspace) workspaceRow {
	id := w.GetId()
	return workspaceRow{w, t.open[id], t.unresolved[id] - t.open[id], t.waiting[id], t.unknown, t.section}
}

// worstFirst puts those with incidents that nobody has acknowledged before all others.
func (t troubles) worstFirst() []string {
	ids := asSet(slices.AppendSeq(slices.Collect(maps.Keys(t.unresolved)), maps.Keys(t.waiting)))
	slices.SortStableFunc(ids, func(a, b string) int {
		return cmp.Or(cmp.Compare(t.open[b], t.open[a]), cmp.Compare(t.unresolved[b], t.unresolved[a]), cmp.Compare(t.waiting[b], t.waiting[a]))
	})
	return ids
}

func (rc *requestContext) showWorkspaces() error {
	search, offset := rc.Form.Text("search"), rc.Form.Get("offset")
	listed, err := rc.workspaces.ListWorkspaces(rc.ctx, &postriderv1.ListWorkspacesRequest{Search: search, Offset: offset})
	if err != nil {
		return err
	}
	audit := rc.optional()
	incidents := ask(audit, rc.incidents.CountIncidents, &postriderv1.CountIncidentsRequest{})
	backlogs := ask(audit, rc.metrics.CountBacklogs, &postriderv1.CountBacklogsRequest{})
	if audit.refusal != nil {
		return audit.refusal
	}
	counts := troubles{incidents.GetOpen(), incidents.GetUnresolved(), backlogs.GetWaiting(), audit.Unavailable, portal.Endpoints}
	if rc.Portal.Shows(portal.Incidents) {
		counts.section = portal.Incidents
	}
	var all []workspaceRow
	for _, w := range listed.GetWorkspaces() {
		all = append(all, counts.row(w))
	}
	var shown *overview
	if search == "" && offset == "" {
		if shown, err = rc.overview(counts); err != nil {
			return err
		}
	}
	return rc.render("workspaces", content{
		"All": all, "Overview": shown, "Next": listed.GetNextOffset(), "Audit": audit,
		"IncidentsCut": incidents.GetTruncated(), "BacklogsCut": len(counts.waiting) >= countedBacklogs,
	})
}

// overview is the workspaces that need the operator.
type overview struct {
	Unhealthy               []workspaceRow
	Held                    []holdRow
	UnhealthySpan, HeldSpan span
	HeldUnknown             bool
}

func (rc *requestContext) overview(counts troubles) (*overview, error) {
	// The holds are in Redis, without which the rest of the page still works.
	listed, err := rc.limits.ListHolds(rc.ctx, &postriderv1.ListHoldsRequest{})
	ids, holds := counts.worstFirst(), listed.GetHolds()
	o := &overview{UnhealthySpan: rc.span("unhealthy", len(ids)), HeldSpan: rc.span("held", len(holds)), HeldUnknown: err != nil}
	for _, id := range ids[o.UnhealthySpan.First-1 : o.UnhealthySpan.Last] {
		w, err := rc.workspaces.GetWorkspace(rc.ctx, &postriderv1.GetWorkspaceRequest{Id: id})
		if isRefusal(err, fault.NotFound) {
			continue // it is being erased, and its counts go last
		} else if err != nil {
			return nil, err
		}
		o.Unhealthy = append(o.Unhealthy, counts.row(w))
	}
	for _, hold := range holds[o.HeldSpan.First-1 : o.HeldSpan.Last] {
		row := holdRow{Hold: hold}
		if id := hold.GetWorkspaceId(); id != "" {
			if row.Workspace, err = rc.workspaces.GetWorkspace(rc.ctx, &postriderv1.GetWorkspaceRequest{Id: id}); isRefusal(err, fault.NotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		o.Held = append(o.Held, row)
	}
	return o, nil
}

// span is one page of a list that is read whole. It counts from 1, and a link is empty where there is no such page.
type span struct {
	First, Last, Total int
	Previous, Next     string
}

// span returns the page that a query parameter names, or the nearest that there is.
func (rc *requestContext) span(parameter string, total int) span {
	page, _ := strconv.Atoi(rc.Form.Get(parameter))
	page = max(1, min(page, (total+overviewPage-1)/overviewPage))
	s := span{First: (page-1)*overviewPage + 1, Last: min(page*overviewPage, total), Total: total}
	if page > 1 {
		s.Previous = "?" + parameter + "=" + strconv.Itoa(page-1)
	}
	if s.Last < total {
		s.Next = "?" + parameter + "=" + strconv.Itoa(page+1)
	}
	return s
}
