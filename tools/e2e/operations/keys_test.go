package operations_test

import (
	"maps"
	"net"
	"testing"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/service"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestAKeyOrTokenThatCouldNotWorkStopsTheStart(t *testing.T) {
	t.Parallel()
	for refusal, mistake := range map[string]map[string]string{
		"POSTRIDER_SERVICE_TOKEN starts or ends with white space":                {"POSTRIDER_SERVICE_TOKEN": "hunter2 "},
		"POSTRIDER_SECOND_SERVICE_TOKEN has a line end":                          {"POSTRIDER_SECOND_SERVICE_TOKEN": "hunter2\nhunter3"},
		"POSTRIDER_SECOND_OPERATOR_KEY starts or ends with white space":          {"POSTRIDER_SECOND_OPERATOR_KEY": " hunter2"},
		"POSTRIDER_OPERATOR_KEY must differ from POSTRIDER_SECOND_SERVICE_TOKEN": {"POSTRIDER_OPERATOR_KEY": "hunter2", "POSTRIDER_SECOND_SERVICE_TOKEN": "hunter2"},
		"POSTRIDER_SECOND_OPERATOR_KEY must differ from POSTRIDER_SERVICE_TOKEN": {"POSTRIDER_SECOND_OPERATOR_KEY": "hunter2", "POSTRIDER_SERVICE_TOKEN": "hunter2"},
	} {
		variables := env.ToMap(rig.Shared(t).Stack().Environ(stack.Subscriptions))
		maps.Copy(variables, mistake)
		cfg, err := service.ParseSettings[subscriptions.Config](variables)
		require.NoError(t, err)
		listener, err := net.Listen("tcp", stack.AnyPort)
		require.NoError(t, err)
		err = subscriptions.Run(t.Context(), cfg, service.Env{Log: zap.NewNop(), Now: time.Now, Listener: listener})
		_ = listener.Close() // Run may have closed it
		require.ErrorContains(t, err, refusal)
		assert.NotContains(t, err.Error(), "hunter")
	}
}
