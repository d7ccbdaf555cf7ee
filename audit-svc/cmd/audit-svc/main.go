// Command audit-svc serves the audit trail, the delivery metrics and incidents, and sends mail.
package main

import audit "github.com/postrider-dev/postrider/audit-svc"

func main() { audit.Program().Main() }
