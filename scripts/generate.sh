#!/usr/bin/env bash
# Regenerates the code and the OpenAPI document under proto/ with the pinned generators.
# With "check", it instead fails on lint findings, unformatted files or stale generated code.
set -euo pipefail
cd "$(dirname "$0")/.."

export GOBIN="$PWD/.cache/bin"
export PATH="$GOBIN:$PATH"
(cd tools/generate && GOWORK=off go install tool ./printprotos ./protoc-gen-openapi)

cd proto
printprotos third_party

# Generating elsewhere first means that a failure leaves the tree as it was.
fresh="$(mktemp -d)"
trap 'rm -rf "$fresh"' EXIT

if [ "${1:-}" != check ]; then
	buf format --write --path postrider
	buf generate --output "$fresh"
	find postrider -name '*.pb.go' -delete -o -name '*.pb.gw.go' -delete
	cp -R "$fresh/." .
	exit
fi

buf lint
buf format --diff --exit-code --path postrider
buf generate --output "$fresh"
if ! diff --recursive --brief --exclude '*.proto' "$fresh/postrider" postrider || ! diff --brief "$fresh/openapi.json" openapi.json; then
	echo "The generated code is stale: run make generate." >&2
	exit 1
fi
