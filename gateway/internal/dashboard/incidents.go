package dashboard

import postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"

func (rc *requestContext) showIncidents() error {
	names, err := rc.names()
	if err != nil {
		return err
	}
	listed, err := rc.incidents.ListWorkspaceIncidents(rc.ctx, &postriderv1.ListWorkspaceIncidentsRequest{Offset: rc.Form.Get("offset")})
	if err != nil {
		return err
	}
	return rc.render("incidents", content{"Incidents": listed.GetIncidents(), "Next": listed.GetNextOffset(), "Names": names})
}

func (rc *requestContext) acknowledgeIncident() error {
	_, err := rc.incidents.AcknowledgeIncident(rc.ctx, &postriderv1.AcknowledgeIncidentRequest{Id: rc.Form.Get("subscription_id"), IncidentId: rc.id()})
	return rc.finish(err, "/incidents?done=acknowledged", (*requestContext).showIncidents)
}
