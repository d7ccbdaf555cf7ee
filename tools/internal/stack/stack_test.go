package stack_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/storetest"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func options(t *testing.T) stack.Options {
	t.Helper()
	return stack.Options{PostgresURL: storetest.PostgresURL(t), RedisURL: storetest.RedisURL(t), Secrets: stack.NewSecrets()}
}

func TestEveryServiceComesBackOnItsAddress(t *testing.T) {
	t.Parallel()
	o := options(t)
	o.Dispatchers = 2
	s, err := stack.Start(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Stop()) })
	operator := client.New(s.URL, o.Secrets.OperatorKey)
	defer operator.Close()
	create := func() error {
		_, err := operator.CreateWorkspace(t.Context(), &postriderv1.CreateWorkspaceRequest{Name: "Acme"})
		return err
	}

	require.NoError(t, s.Restart(stack.Subscriptions, func() {
		assert.True(t, client.Refused(create(), fault.Unavailable))
	}))
	require.NoError(t, create())
	for _, name := range []string{stack.Matcher, stack.Dispatcher, "dispatcher-2", stack.Audit, stack.Gateway} {
		operator.Close()
		require.NoError(t, s.Restart(name, nil), name)
		require.NoError(t, create(), name)
	}
	require.ErrorContains(t, s.Restart("mailer", nil), `no service is named "mailer"`)
}

func TestAServiceThatCannotStartFailsTheStart(t *testing.T) {
	t.Parallel()
	o := options(t)
	o.ConfigFile = filepath.Join(t.TempDir(), "profiles.yaml")
	require.NoError(t, os.WriteFile(o.ConfigFile, []byte("profils: {}\n"), 0o600))

	_, err := stack.Start(t.Context(), o)
	require.ErrorContains(t, err, "subscriptions: ")
	require.ErrorContains(t, err, "profils")
}
