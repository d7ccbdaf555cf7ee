#!/usr/bin/env bash
# Usage: test-chart.sh [--api-server] [go test flags]
# Runs the Helm chart's tests. --api-server adds the one that installs it on Kubernetes' own API server.
# The pinned programs are installed under .cache/.
set -euo pipefail
cd "$(dirname "$0")/.."

# from_conda PROGRAM PACKAGE=VERSION
from_conda() {
	local prefix="$PWD/.cache/${2/=/-}"
	PATH="$prefix/bin:$PATH"
	[ -x "$prefix/bin/$1" ] || micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$2"
}

helm_version=4.2.0
if command -v micromamba >/dev/null; then
	# A ready binary saves minutes of compiling.
	from_conda helm "kubernetes-helm=$helm_version"
else
	bin="$PWD/.cache/helm-$helm_version/bin"
	PATH="$bin:$PATH"
	[ -x "$bin/helm" ] || GOBIN=$bin go install "helm.sh/helm/v4/cmd/helm@v$helm_version"
fi

selection=(-skip APIServer)
if [ "${1:-}" = --api-server ]; then
	shift
	selection=()
	if ! command -v micromamba >/dev/null; then
		echo "--api-server gets kube-apiserver and etcd from conda-forge. Install micromamba, then try again." >&2
		exit 1
	fi
	from_conda kube-apiserver kubernetes-server=1.34.3
	from_conda etcd etcd=3.4.16
fi

go test -count=1 -timeout=20m -tags long ./tools/e2e/chart "${selection[@]}" "$@"
