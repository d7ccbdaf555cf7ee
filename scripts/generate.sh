#!/usr/bin/env bash
# Regenerates the code under proto/ with the pinned generators.
# With "check", it instead fails on lint findings, unformatted files or stale generated code.
set -euo pipefail
cd "$(dirname "$0")/.."

export GOBIN="$PWD/.cache/bin"
export PATH="$GOBIN:$PATH"
(cd tools/generate && GOWORK=off go install tool ./printprotos)

cd proto
printprotos third_party

if [ "${1:-}" != check ]; then
	buf format --write --path postrider
	find postrider -name '*.pb.go' -delete -o -name '*.pb.gw.go' -delete
	buf generate
	exit
fi

buf lint
buf format --diff --exit-code --path postrider
fresh="$(mktemp -d)"
trap 'rm -rf "$fresh"' EXIT
buf generate --output "$fresh"
diff --recursive --brief --exclude '*.proto' "$fresh/postrider" postrider ||
	{ echo "The generated code is stale: run make generate." >&2; exit 1; }
