package dashboard

import (
	"strings"

	"github.com/postrider-dev/postrider/internal/auth"
)

// section is a tab of the navigation.
type section struct {
	Label, Path string
	Current     bool
}

// Sections returns those that the visitor may open.
func (v *visit) Sections() (sections []section) {
	here := strings.Replace(v.r.URL.Path, "/new-endpoint", "/endpoints", 1)
	for _, s := range []struct{ label, path, scope string }{
		{"Endpoints", "/endpoints", auth.ReadWebhooks},
		{"Deliveries", "/deliveries", auth.ReadWebhooks},
		{"Metrics", "/metrics", auth.ReadWebhooks},
		{"Incidents", "/incidents", auth.ReadWebhooks},
		{"Saved searches", "/searches", auth.ReadWebhooks},
		{"Watches", "/watches", auth.ReadWatchlists},
		{"Audit trail", "/audit", auth.ReadWebhooks},
	} {
		if path := v.Base() + s.path; v.May(s.scope) {
			sections = append(sections, section{s.label, path, strings.HasPrefix(here, path)})
		}
	}
	return sections
}
