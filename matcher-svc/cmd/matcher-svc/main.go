// Command matcher-svc accepts events and matches them against subscriptions.
package main

import (
	"github.com/postrider-dev/postrider/internal/service"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
)

func main() {
	service.Program[matcher.Config]{Name: "matcher-svc", DefaultListen: ":7002", Run: matcher.Run, Probe: service.ProbeGRPC}.Main()
}
