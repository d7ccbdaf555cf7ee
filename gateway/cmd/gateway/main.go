// Command gateway serves Postrider's HTTP API.
package main

import "github.com/postrider-dev/postrider/gateway"

func main() { gateway.Program().Main() }
