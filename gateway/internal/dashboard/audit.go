package dashboard

import postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"

const auditPage = 50

func (v *visit) showAudit() error {
	names, err := v.names()
	if err != nil {
		return err
	}
	listed, err := v.audit.ListAuditEntries(v.ctx, &postriderv1.ListAuditEntriesRequest{Offset: v.Form.Get("offset"), Limit: new(int32(auditPage))})
	if err != nil {
		return err
	}
	return v.render("audit", content{"Entries": listed.GetEntries(), "Next": listed.GetNextOffset(), "Names": names})
}
