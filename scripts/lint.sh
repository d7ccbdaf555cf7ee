#!/usr/bin/env bash
# Runs golangci-lint on every module, tests included. A missing one is installed under .cache/.
set -euo pipefail
cd "$(dirname "$0")/.."

version=2.12.2
prefix="$PWD/.cache/golangci-lint-$version"
PATH="$prefix/bin:$PATH"

if ! command -v golangci-lint >/dev/null; then
	# A ready binary saves minutes of compiling.
	if command -v micromamba >/dev/null; then
		micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "golangci-lint=$version"
	else
		GOBIN="$prefix/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
	fi
fi

# One run for the whole workspace analyses the shared dependencies once.
patterns=()
while IFS= read -r pattern; do patterns+=("$pattern"); done < <(go list -m -f '{{.Dir}}/...')
golangci-lint run "${patterns[@]}"

cd tools/generate
GOWORK=off golangci-lint run ./...
