// Command subscriptions-svc serves workspaces, keys and subscriptions.
package main

import subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"

func main() { subscriptions.Program().Main() }
