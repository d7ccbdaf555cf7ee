// Command dispatcher-svc runs the service that sends deliveries.
package main

import dispatcher "github.com/postrider-dev/postrider/dispatcher-svc"

func main() { dispatcher.Program().Main() }
