//go:build linux

package faults

import (
	"flag"
	"os"
	"testing"

	audit "github.com/postrider-dev/postrider/audit-svc"
	dispatcher "github.com/postrider-dev/postrider/dispatcher-svc"
	"github.com/postrider-dev/postrider/gateway"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the faults of the random sequences")
	count  = flag.Int("faults", 5, "how many faults to inject in random sequences")
	singly = flag.Bool("singly", false, "also inject every kind of fault by itself, and the long ones")
)

// serviceVariable makes the test binary one of the services, which saves building them.
const serviceVariable = "FAULTS_SERVICE"

func TestMain(m *testing.M) {
	serve, isService := map[string]func(){
		stack.Subscriptions: subscriptions.Program().Main,
		stack.Matcher:       matcher.Program().Main,
		stack.Dispatcher:    dispatcher.Program().Main,
		stack.Audit:         audit.Program().Main,
		stack.Gateway:       gateway.Program().Main,
	}[os.Getenv(serviceVariable)]
	if isService {
		serve()
		return
	}
	rig.Main(m)
}
