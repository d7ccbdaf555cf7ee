// Command audit-svc serves the audit trail, the delivery metrics and incidents, and sends mail.
package main

import (
	audit "github.com/postrider-dev/postrider/audit-svc"
	"github.com/postrider-dev/postrider/internal/service"
)

func main() {
	service.Program[audit.Config]{Name: "audit-svc", DefaultListen: ":7004", Run: audit.Run, Probe: service.ProbeGRPC}.Main()
}
