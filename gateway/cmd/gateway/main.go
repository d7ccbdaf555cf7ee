// Command gateway serves Postrider's HTTP API.
package main

import (
	"github.com/postrider-dev/postrider/gateway"
	"github.com/postrider-dev/postrider/internal/service"
)

func main() {
	service.Program[gateway.Config]{Name: "gateway", DefaultListen: ":8080", Run: gateway.Run, Probe: gateway.Probe}.Main()
}
