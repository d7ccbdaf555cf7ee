// Command dispatcher-svc runs the service that sends deliveries.
package main

import (
	dispatcher "github.com/postrider-dev/postrider/dispatcher-svc"
	"github.com/postrider-dev/postrider/internal/service"
)

func main() {
	service.Program[dispatcher.Config]{Name: "dispatcher-svc", DefaultListen: ":7003", Run: dispatcher.Run, Probe: service.ProbeGRPC}.Main()
}
