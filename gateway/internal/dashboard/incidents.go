package dashboard

import postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"

func (v *visit) showIncidents() error {
	names, err := v.names()
	if err != nil {
		return err
	}
	listed, err := v.incidents.ListWorkspaceIncidents(v.ctx, &postriderv1.ListWorkspaceIncidentsRequest{Offset: v.Form.Get("offset")})
	if err != nil {
		return err
	}
	return v.render("incidents", content{"Incidents": listed.GetIncidents(), "Next": listed.GetNextOffset(), "Names": names})
}

func (v *visit) acknowledgeIncident() error {
	_, err := v.incidents.AcknowledgeIncident(v.ctx, &postriderv1.AcknowledgeIncidentRequest{Id: v.Form.Get("subscription_id"), IncidentId: v.id()})
	return v.finish(err, "/incidents?done=acknowledged", (*visit).showIncidents)
}
