package dashboard

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/postrider-dev/postrider/internal/portal"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const auditPage = 50

func (rc *requestContext) showAudit() error {
	audit, target := rc.optional(), rc.Form.Text("target")
	listed := ask(audit, rc.audit.ListAuditEntries, &postriderv1.ListAuditEntriesRequest{
		Offset: rc.Form.Get("offset"), Limit: new(int32(auditPage)), Target: target,
	})
	if audit.refusal != nil {
		return audit.refusal
	}
	ids, targetName := []string{target}, ""
	for _, entry := range listed.GetEntries() {
		ids = append(ids, entry.GetTarget())
		targetName = cmp.Or(targetName, entry.GetTargetName())
		if !rc.Portal.Shows(portal.Watches) {
			hideWatchScopes(entry)
		}
	}
	names, err := rc.names(ids...)
	if err != nil {
		return err
	}
	return rc.render("audit", content{
		"Entries": listed.GetEntries(), "Next": listed.GetNextOffset(), "Names": names, "Target": target, "TargetName": targetName, "Audit": audit,
	})
}

func (rc *requestContext) showOperatorAudit() error {
	audit := rc.optional()
	listed := ask(audit, rc.audit.ListOperatorAuditEntries, &postriderv1.ListOperatorAuditEntriesRequest{
		Offset: rc.Form.Get("offset"), Limit: new(int32(auditPage)), Target: rc.Form.Text("target"), WorkspaceId: rc.Form.Text("workspace_id"),
	})
	if audit.refusal != nil {
		return audit.refusal
	}
	return rc.render("operator-audit", content{"Entries": listed.GetEntries(), "Next": listed.GetNextOffset(), "Audit": audit})
}

// hideWatchScopes leaves them out of a key's scopes, where every key has them by default.
func hideWatchScopes(entry *postriderv1.AuditEntry) {
	for _, change := range entry.GetChanges() {
		var scopes []string
		if change.GetField() == "scopes" && json.Unmarshal(change.GetTo(), &scopes) == nil {
			change.To, _ = json.Marshal(slices.DeleteFunc(scopes, func(scope string) bool { return strings.HasPrefix(scope, "watchlists:") }))
		}
	}
}
