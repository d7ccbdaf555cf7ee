package operations_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caarlos0/env/v11"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	audit "github.com/postrider-dev/postrider/audit-svc"
	dispatcher "github.com/postrider-dev/postrider/dispatcher-svc"
	"github.com/postrider-dev/postrider/gateway"
	"github.com/postrider-dev/postrider/internal/service"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../../" + path)
	require.NoError(t, err)
	return string(text)
}

func TestTheManualHasEverySettingWithItsServicesAndItsDefault(t *testing.T) {
	t.Parallel()
	users, defaults := map[string][]string{}, map[string]string{}
	for name, config := range map[string]any{
		stack.Subscriptions: &subscriptions.Config{}, stack.Matcher: &matcher.Config{}, stack.Dispatcher: &dispatcher.Config{},
		stack.Audit: &audit.Config{}, stack.Gateway: &gateway.Config{},
	} {
		for _, settings := range []any{config, &service.ProcessSettings{}, &service.TelemetrySettings{}} {
			fields, err := env.GetFieldParams(settings)
			require.NoError(t, err)
			for _, field := range fields {
				users[field.Key] = append(users[field.Key], name)
				if defaults[field.Key] = "none"; field.HasDefaultValue {
					defaults[field.Key] = "`" + field.DefaultValue + "`"
				} else if field.NotEmpty {
					defaults[field.Key] = "required"
				}
			}
		}
	}

	groups := strings.NewReplacer("all", "backends, gateway")
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z_]+)` \\| (.*?) \\| (.*?) \\|").FindAllStringSubmatch(read(t, "docs/operations.md"), -1) {
		documented = append(documented, row[1])
		services := strings.ReplaceAll(groups.Replace(row[2]), "backends", "subscriptions, matcher, dispatcher, audit")
		assert.ElementsMatch(t, users[row[1]], strings.Split(services, ", "), row[1])
		assert.Equal(t, defaults[row[1]], row[3], row[1])
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(users)), documented)
}

func TestTheManualSaysWhatToDoForEveryAlert(t *testing.T) {
	t.Parallel()
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "examples/monitoring/alerts.yaml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		assert.Contains(t, read(t, "docs/operations.md"), "| `"+alert[1]+"` |")
	}
}

func TestAServiceDoesNotStartWithoutItsKeys(t *testing.T) {
	t.Parallel()
	complete := env.ToMap(rig.Shared(t).Stack().Environ(stack.Subscriptions))
	for variable, parse := range map[string][]func(map[string]string) error{
		"POSTRIDER_OPERATOR_KEY":    {parses[subscriptions.Config]},
		"POSTRIDER_ENCRYPTION_KEYS": {parses[subscriptions.Config], parses[dispatcher.Config]},
		"POSTRIDER_SERVICE_TOKEN":   {parses[subscriptions.Config], parses[matcher.Config], parses[dispatcher.Config], parses[audit.Config]},
	} {
		lacking := maps.Clone(complete)
		delete(lacking, variable)
		for _, parse := range parse {
			require.NoError(t, parse(complete))
			assert.ErrorContains(t, parse(lacking), variable)
		}
	}
}

func parses[Config any](variables map[string]string) error {
	_, err := service.ParseSettings[Config](variables)
	return err
}
