package dashboard

import postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"

const auditPage = 50

func (rc *requestContext) showAudit() error {
	names, err := rc.names()
	if err != nil {
		return err
	}
	listed, err := rc.audit.ListAuditEntries(rc.ctx, &postriderv1.ListAuditEntriesRequest{Offset: rc.Form.Get("offset"), Limit: new(int32(auditPage))})
	if err != nil {
		return err
	}
	return rc.render("audit", content{"Entries": listed.GetEntries(), "Next": listed.GetNextOffset(), "Names": names})
}
