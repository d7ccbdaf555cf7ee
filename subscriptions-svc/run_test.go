package subscriptions_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/storetest"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
)

func TestAStartWithoutAProfileOrPlanInUseNamesIt(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	cfg.ConfigFile = filepath.Join(t.TempDir(), "postrider.yaml")
	require.NoError(t, os.WriteFile(cfg.ConfigFile, []byte("profiles: {quick: {extends: standard}}\nplans: {gold: {extends: pro}}"), 0o600))
	startWith(t, cfg).workspace("acme", `profile: "quick" plan: "gold"`)

	cfg.ConfigFile = ""
	err := subscriptions.Run(t.Context(), cfg, newEnv(t, new(storetest.Clock)))
	require.ErrorContains(t, err, `the plan "gold" (workspace acme), the profile "quick" (workspace acme)`)
}

func TestAnOperatorKeyThatCouldNeverWorkStopsTheStart(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	for _, cfg.OperatorKey = range []string{serviceToken, operatorKey + "\r"} {
		require.ErrorContains(t, subscriptions.Run(t.Context(), cfg, newEnv(t, new(storetest.Clock))), "POSTRIDER_OPERATOR_KEY")
	}
}
