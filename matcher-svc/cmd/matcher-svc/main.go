// Command matcher-svc accepts events and matches them against subscriptions.
package main

import matcher "github.com/postrider-dev/postrider/matcher-svc"

func main() { matcher.Program().Main() }
