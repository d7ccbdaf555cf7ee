//go:build long && linux

package chart_test

import (
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// startAPIServer runs Kubernetes' API server on loopback, with no node and no controller. It returns the flags
// that point Helm at a namespace there, which warns of any pod below the "restricted" standard.
func startAPIServer(t *testing.T) []string {
	run := func(name string, args ...string) {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Env = []string{"HOME=" + t.TempDir()}
		startProcess(t, cmd)
	}
	etcd, peer := "http://"+fleet.ReservePort(t).NewAddress(), "http://"+fleet.ReservePort(t).NewAddress()
	run("etcd", "--data-dir="+t.TempDir(), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)

	address, token := fleet.ReservePort(t).NewAddress(), rand.Text()
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	secret := tlsSecret(t, address)
	key := writeFile(t, secret["tls.key"])
	run("kube-apiserver", "--etcd-servers="+etcd,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+writeFile(t, secret["tls.crt"]), "--tls-private-key-file="+key,
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key, "--service-account-issuer=https://"+address,
		"--token-auth-file="+writeFile(t, token+",admin,admin,system:masters"), "--authorization-mode=RBAC",
		"--service-cluster-ip-range=192.0.2.0/24")

	api := rig.Attach(t, "https://"+address, token).Operator.With("Content-Type", "application/json")
	rig.Await(t, func() error {
		if answer := api.Get("/readyz"); answer.Status != http.StatusOK {
			return errors.New(answer.String())
		}
		return nil
	})
	api.Post("/api/v1/namespaces", `{"metadata": {"name": "webhooks", "labels": {"pod-security.kubernetes.io/warn": "restricted"}}}`).Expect(http.StatusCreated)
	return []string{"--kube-apiserver=https://" + address, "--kube-token=" + token, "--kube-ca-file=" + writeFile(t, secret["ca.crt"]), "--namespace=webhooks"}
}

func TestAnAPIServerAcceptsTheChartWithNoWarning(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t)
	apply := func(release string, values ...string) (warnings string, err error) {
		_, warnings, err = helm(t, slices.Concat([]string{"upgrade", "--install", release, chart}, cluster, values)...)
		return warnings, err
	}
	// The second is the longest name that Helm takes.
	for _, release := range []string{"postrider", strings.Repeat("x", 53)} {
		for _, values := range []string{"--reset-values", everything, "--set=stopDelaySeconds=0,networkPolicy.enabled=false,disruptionBudget.enabled=false"} {
			warnings, err := apply(release, values)
			require.NoError(t, err, values)
			assert.Empty(t, warnings, values)
		}
	}

	// These show that the server does check.
	_, err := apply("misspelt", "--set=podSecurityContext.runAsUsr=1")
	assert.ErrorContains(t, err, "runAsUsr")
	warnings, err := apply("as-root", "--set=podSecurityContext.runAsNonRoot=false")
	require.NoError(t, err)
	assert.Contains(t, warnings, "would violate PodSecurity")
}
