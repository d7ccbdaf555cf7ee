// Command subscriptions-svc serves workspaces, keys and subscriptions.
package main

import (
	"github.com/postrider-dev/postrider/internal/service"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
)

func main() {
	service.Program[subscriptions.Config]{
		Name:          "subscriptions-svc",
		DefaultListen: ":7001",
		Run:           subscriptions.Run,
		Probe:         service.ProbeGRPC,
	}.Main()
}
