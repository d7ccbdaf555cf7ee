//go:build long && linux

package chart_test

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
	"github.com/tidwall/gjson"

	audit "github.com/postrider-dev/postrider/audit-svc"
	dispatcher "github.com/postrider-dev/postrider/dispatcher-svc"
	"github.com/postrider-dev/postrider/gateway"
	"github.com/postrider-dev/postrider/internal/service"
	matcher "github.com/postrider-dev/postrider/matcher-svc"
	subscriptions "github.com/postrider-dev/postrider/subscriptions-svc"
	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestTheChartLintsWithItsDefaultsAndWithTheManualsValues(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(repositoryRoot + "/docs/kubernetes.md")
	require.NoError(t, err)
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	require.NotEmpty(t, examples)
	choices := []string{"--values=" + chart + "/values.yaml", everything}
	for _, example := range examples {
		choices = append(choices, "--values="+writeFile(t, example[1]))
	}
	for _, values := range choices {
		_, _, err := helm(t, "lint", "--strict", chart, values)
		assert.NoError(t, err)
		render(t, values)
	}
}

func TestEveryPodIsConfinedBoundedAndProtectedFromDisruption(t *testing.T) {
	t.Parallel()
	assert.ElementsMatch(t, fleet.Services, slices.Collect(maps.Keys(render(t).pods())))
	objects := render(t, "--set=relay.enabled=true")
	assert.Empty(t, objects.ofKind("Secret"))
	for name, pod := range objects.pods() {
		rig.Has(t, pod.Get("spec"), rig.JSON{
			"securityContext.runAsNonRoot": true, "securityContext.runAsUser": 65532, "securityContext.fsGroup": 65532,
			"automountServiceAccountToken": false, "enableServiceLinks": false,
			"containers.0.securityContext": rig.JSON{
				"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": rig.JSON{"drop": []string{"ALL"}},
			},
		})
		for _, resource := range []string{"requests.cpu", "requests.memory", "limits.memory"} {
			assert.NotEmpty(t, pod.container().Get("resources."+resource).Str, "%s of %s", resource, name)
		}
		afterSignal := pod.Get("spec.terminationGracePeriodSeconds").Int() - pod.container().Get("lifecycle.preStop.sleep.seconds").Int()
		assert.EqualValues(t, 90, afterSignal, name)

		budgets := slices.DeleteFunc(objects.ofKind("PodDisruptionBudget"), func(budget gjson.Result) bool {
			return !pod.matches(budget.Get("spec.selector.matchLabels"))
		})
		require.Len(t, budgets, 1, "a pod under two budgets cannot be evicted")
		rig.Has(t, budgets[0], rig.JSON{"spec.maxUnavailable": 1})
	}
}

// admits applies the network policies to a connection within the namespace.
func (r release) admits(from, to podTemplate, port int64) bool {
	isolated := false
	for _, policy := range r.ofKind("NetworkPolicy") {
		if !to.matches(policy.Get("spec.podSelector.matchLabels")) || !policy.Get(`spec.policyTypes.#(=="Ingress")`).Exists() {
			continue
		}
		isolated = true
		for _, rule := range policy.Get("spec.ingress").Array() {
			// An empty list stands for all.
			holds := func(list string, match func(gjson.Result) bool) bool {
				return len(rule.Get(list).Array()) == 0 || slices.ContainsFunc(rule.Get(list).Array(), match)
			}
			if holds("ports", func(p gjson.Result) bool { return to.port(p.Get("port")) == port }) &&
				holds("from", func(peer gjson.Result) bool { return from.matches(peer.Get("podSelector.matchLabels")) }) {
				return true
			}
		}
	}
	return !isolated
}

func TestAPortAdmitsOnlyThoseWhoNeedIt(t *testing.T) {
	t.Parallel()
	other := strings.Replace(render(t).pods()["gateway"].Raw, `instance":"postrider"`, `instance":"other"`, 1)
	strangers := map[string]podTemplate{"another release's gateway": {gjson.Parse(other)}}
	for _, app := range []string{"edge", "billing", "prometheus"} {
		strangers[app] = podTemplate{gjson.Parse(`{"metadata": {"labels": {"app": "` + app + `"}}}`)}
	}
	admitted := func(objects release) map[string][]string {
		callers := objects.pods()
		maps.Copy(callers, strangers)
		byPort := map[string][]string{}
		for name, pod := range objects.pods() {
			for _, port := range pod.container().Get("ports").Array() {
				key := name + " " + port.Get("name").Str
				for _, caller := range slices.Sorted(maps.Keys(callers)) {
					if objects.admits(callers[caller], pod, port.Get("containerPort").Int()) {
						byPort[key] = append(byPort[key], caller)
					}
				}
			}
		}
		return byPort
	}

	assert.Equal(t, map[string][]string{
		"subscriptions grpc": {"audit", "dispatcher", "gateway", "matcher"},
		"matcher grpc":       {"audit", "dispatcher", "gateway"},
		"dispatcher grpc":    {"audit", "gateway"},
		"audit grpc":         {"gateway"},
		"gateway http":       {"another release's gateway", "audit", "billing", "dispatcher", "edge", "gateway", "matcher", "prometheus", "subscriptions"},
	}, admitted(render(t)))

	opened := map[string][]string{
		"subscriptions grpc": {"audit", "billing", "dispatcher", "gateway", "matcher"},
		"matcher grpc":       {"audit", "billing", "dispatcher", "gateway"},
		"dispatcher grpc":    {"audit", "billing", "gateway"},
		"audit grpc":         {"billing", "gateway"},
		"gateway http":       {"edge", "relay"},
	}
	for _, name := range append([]string{"relay"}, fleet.Services...) {
		opened[name+" metrics"] = []string{"prometheus"}
	}
	assert.Equal(t, opened, admitted(render(t, everything)))
}

func TestAServiceGetsTheFilesThatItReadsAndNoOthers(t *testing.T) {
	t.Parallel()
	pods := render(t, everything).pods()
	inFile := regexp.MustCompile(`^POSTRIDER_(.*(_KEYS?|_TOKEN)|(POSTGRES|REDIS|SMTP|PROXY)_URL)$`)
	for name, config := range map[string]any{
		"subscriptions": &subscriptions.Config{}, "matcher": &matcher.Config{}, "dispatcher": &dispatcher.Config{},
		"audit": &audit.Config{}, "gateway": &gateway.Config{},
	} {
		fields, err := env.GetFieldParamsWithOptions(config, env.Options{Prefix: "POSTRIDER_"})
		require.NoError(t, err)
		var read, given []string
		for _, field := range fields {
			if inFile.MatchString(field.Key) {
				read = append(read, field.Key+service.FileSuffix)
			} else if strings.HasSuffix(field.Key, service.FileSuffix) || field.Key == "POSTRIDER_CONFIG" {
				read = append(read, field.Key)
			}
		}
		for variable, value := range pods[name].env() {
			if strings.HasPrefix(value, "/etc/postrider/") {
				given = append(given, variable)
			}
		}
		assert.ElementsMatch(t, read, given, name)
	}
	assert.NotContains(t, render(t, "--set=tls.secretName=tls").pods()["gateway"].Raw, "tls.key")
}

func TestAServicesOwnValuesOverrideTheCommonOnesAndArriveAsWritten(t *testing.T) {
	t.Parallel()
	objects := render(t, everything)
	pods := objects.pods()
	assert.Subset(t, pods["matcher"].env(), map[string]string{"POSTRIDER_MAX_BACKLOG": "1000000", "POSTRIDER_LOG_LEVEL": "debug"})
	assert.Subset(t, pods["audit"].env(), map[string]string{"POSTRIDER_MAIL_FROM": "$$(Finch) <hooks@finch.example>", "POSTRIDER_LOG_LEVEL": "warn"})
	assert.Equal(t, "https://webhooks.finch.example", pods["gateway"].env()["POSTRIDER_PUBLIC_URL"])
	assert.Equal(t, "registry.example/postrider:1.2.4", pods["matcher"].container().Get("image").Str)
	assert.Equal(t, "registry.example/postrider:1.2.3", pods["audit"].container().Get("image").Str)
	rig.Has(t, objects.named("Ingress", "postrider-gateway"), rig.JSON{
		"spec.rules.0.http.paths.0.backend.service": rig.JSON{"name": "postrider-gateway", "port": rig.JSON{"number": 443}},
	})

	const config = "\uFEFF# é 🦆 {{ .Values }}\r\n\tportal: {}  \r\n\r\n"
	stored := render(t, "--set-file=config="+writeFile(t, config)).named("ConfigMap", "postrider-config")
	assert.Equal(t, config, stored.Get(`data.config\.yaml`).Str)
}

func TestAChangeOfTheConfigRollsOnlyThePodsThatReadIt(t *testing.T) {
	t.Parallel()
	before := render(t, everything).pods()
	for _, change := range []string{"--set=config=# changed", `--set=configFiles.logo\.svg=AAAA`} {
		var rolled []string
		for name, pod := range render(t, everything, change).pods() {
			if pod.Raw != before[name].Raw {
				rolled = append(rolled, name)
			}
		}
		assert.ElementsMatch(t, []string{"subscriptions", "dispatcher"}, rolled, change)
	}
}

func TestAMistakeInTheValuesIsRefusedByName(t *testing.T) {
	t.Parallel()
	for mistake, words := range map[string]string{
		"--set=matcher.replica=3":                                  "replica",
		"--set=secrets.operatorKey.key=":                           "operatorKey",
		"--set=gracePeriodSeconds=10":                              "gracePeriodSeconds",
		"--set=settings.OPERATOR_KEY=hunter2":                      "OPERATOR_KEY is a secret",
		"--set=audit.settings.SMTP_URL=hunter2":                    "SMTP_URL is a secret",
		"--set=settings.POSTRIDER_RETENTION=1h":                    "without POSTRIDER_",
		"--set=settings.LISTEN=:1":                                 "the chart sets LISTEN",
		"--set=ingress.enabled=true":                               "needs ingress.host",
		"--set=tls.gateway=true":                                   "needs tls.secretName",
		"--set-file=config=" + writeFile(t, "\xff\xfe#\x00\n\x00"): "save the file as UTF-8",
	} {
		_, _, err := helm(t, "template", "postrider", chart, mistake)
		require.ErrorContains(t, err, words, mistake)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
