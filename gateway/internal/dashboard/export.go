package dashboard

import (
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/exportfile"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// exportPageTimeout replaces the server's limit on a whole answer, which a large export would pass.
const exportPageTimeout = 2 * time.Minute

func (rc *requestContext) showExport() error {
	if !rc.IsAdmin() {
		return errNotAdmin
	}
	return rc.render("export", nil)
}

// downloadExport sends each page as it comes, so the file may be of any size.
func (rc *requestContext) downloadExport() error {
	request, started := &postriderv1.ExportRequest{Secrets: rc.Form.Has("secrets"), WorkspaceId: rc.Form.Text("workspace_id")}, false
	name := "postrider-export-" + rc.now().UTC().Format(time.DateOnly)
	if request.GetSecrets() {
		name += "-with-secrets"
	}
	err := exportfile.Write(rc.w, func(offset string) (*postriderv1.ExportResponse, error) {
		request.Offset = offset
		page, err := rc.imports.Export(rc.ctx, request)
		if err != nil {
			return nil, err
		}
		if !started {
			started = true
			rc.w.Header().Set("Content-Type", "application/json")
			rc.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`.json"`)
		}
		return page, http.NewResponseController(rc.w).SetWriteDeadline(time.Now().Add(exportPageTimeout))
	})
	switch {
	case err == nil:
		return nil
	case !started:
		return rc.showRefusal(err, (*requestContext).showExport)
	default:
		// Cutting the connection makes the browser report a failed download, and not keep half a file as a whole one.
		rc.log.Warn("an export was cut short", zap.Error(err))
		panic(http.ErrAbortHandler)
	}
}
