#!/usr/bin/env bash
# Runs every language's linter and type checker. Those that are missing are installed under .cache/.
set -euo pipefail
cd "$(dirname "$0")/.."

version=2.12.2
prefix="$PWD/.cache/golangci-lint-$version"
python_tools="$PWD/.cache/python-tools"
PATH="$prefix/bin:$PATH:$python_tools/bin"

if ! command -v golangci-lint >/dev/null; then
	# A ready binary saves minutes of compiling.
	if command -v micromamba >/dev/null; then
		micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "golangci-lint=$version"
	else
		GOBIN="$prefix/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
	fi
fi

if ! command -v ruff >/dev/null || ! command -v mypy >/dev/null; then
	if command -v micromamba >/dev/null; then
		micromamba create --quiet --yes --prefix "$python_tools" --channel conda-forge ruff mypy
	else
		python3 -m venv "$python_tools"
		"$python_tools/bin/pip" install --quiet ruff mypy
	fi
fi

tour=tools/e2e/packages/testdata
ruff check sdk/python examples "$tour"
ruff format --check sdk/python/postrider sdk/python/*.py examples/receivers/python "$tour"
scripts/install-missing.sh cryptography
mypy --strict --python-executable "$(command -v python3)" sdk/python/postrider examples/receivers/python "$tour"

# make has just run tsc.
npx oxlint --deny-warnings sdk/typescript examples gateway tools/generate/clients "$tour"

# One run for the whole workspace analyses the shared dependencies once.
patterns=()
while IFS= read -r pattern; do patterns+=("$pattern"); done < <(go list -m -f '{{.Dir}}/...')
golangci-lint run "${patterns[@]}"

cd tools/generate
GOWORK=off golangci-lint run ./...
