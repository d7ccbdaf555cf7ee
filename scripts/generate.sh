#!/usr/bin/env bash
# Regenerates the code and the OpenAPI document under proto/ with the pinned generators.
# With "check", it instead fails on lint findings, unformatted files, stale generated code,
# or a change that breaks a release in releases.txt.
# BUF may name a ready binary of the pinned buf, which takes minutes to compile.
set -euo pipefail
cd "$(dirname "$0")/.."

export GOBIN="$PWD/.cache/bin"
export PATH="$GOBIN:$PATH"
generators=(
	github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway
	google.golang.org/grpc/cmd/protoc-gen-go-grpc
	google.golang.org/protobuf/cmd/protoc-gen-go
	./printprotos ./protoc-gen-openapi
)
if [ -z "${BUF:-}" ]; then
	BUF=buf
	generators+=(github.com/bufbuild/buf/cmd/buf)
fi
(cd tools/generate && GOWORK=off go install "${generators[@]}")

cd proto
printprotos third_party

# Generating elsewhere first means that a failure leaves the tree as it was.
fresh="$(mktemp -d)"
released="$(mktemp -d)"
trap 'rm -rf "$fresh" "$released"' EXIT

if [ "${1:-}" != check ]; then
	"$BUF" format --write --path postrider
	"$BUF" generate --output "$fresh"
	find postrider -name '*.pb.go' -delete -o -name '*.pb.gw.go' -delete
	cp -R "$fresh/." .
	exit
fi

"$BUF" lint
"$BUF" format --diff --exit-code --path postrider
"$BUF" generate --output "$fresh"
if ! diff --recursive --brief --exclude '*.proto' "$fresh/postrider" postrider || ! diff --brief "$fresh/openapi.json" openapi.json; then
	echo "The generated code is stale: run make generate." >&2
	exit 1
fi

# The private protos count too, since old and new replicas call each other during an upgrade.
releases="$(grep -Ev '^(#|$)' ../releases.txt)"
for commit in $releases; do
	if ! git cat-file -e "$commit^{commit}"; then
		echo "The released commit $commit is not in this clone: run git fetch --unshallow, or clone the whole history." >&2
		exit 1
	fi
	mkdir "$released/$commit"
	git -C .. archive "$commit:proto" | tar -x -C "$released/$commit"
	# third_party is not in git, so the release borrows this tree's.
	cp -R third_party "$released/$commit/"
	if ! "$BUF" breaking --against "$released/$commit"; then
		echo "The protos must stay compatible with the release $commit." >&2
		exit 1
	fi
done
