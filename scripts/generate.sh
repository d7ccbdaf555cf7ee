#!/usr/bin/env bash
# Regenerates the code and the OpenAPI document under proto/, and from that the clients under sdk/, with the pinned generators.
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
	./printprotos ./protoc-gen-openapi ./clients
)
if [ -z "${BUF:-}" ]; then
	BUF=buf
	generators+=(github.com/bufbuild/buf/cmd/buf)
fi
(cd tools/generate && GOWORK=off go install "${generators[@]}")
if ! [ tools/generate/clients/node_modules/.package-lock.json -nt tools/generate/clients/package-lock.json ]; then
	scripts/install-missing.sh npm
	(cd tools/generate/clients && npm ci --silent)
fi

cd proto
printprotos third_party

# Generating elsewhere first means that a failure leaves the tree as it was.
fresh="$(mktemp -d)"
released="$(mktemp -d)"
sdk="$(mktemp -d)"
trap 'rm -rf "$fresh" "$released" "$sdk"' EXIT

generate() {
	"$BUF" generate --output "$fresh"
	clients -document "$fresh/openapi.json" -out "$sdk"
	node ../tools/generate/clients/types.mjs "$fresh/openapi.json" >"$sdk/typescript/src/client/types.gen.ts"
}

clients_are_fresh() {
	local file
	while IFS= read -r file; do
		diff --brief "$sdk/$file" "../sdk/$file" || return
	done < <(cd "$sdk" && find . -type f)
}

if [ "${1:-}" != check ]; then
	"$BUF" format --write --path postrider
	generate
	find postrider -name '*.pb.go' -delete -o -name '*.pb.gw.go' -delete
	cp -R "$fresh/." .
	cp -R "$sdk/." ../sdk
	exit
fi

"$BUF" lint
"$BUF" format --diff --exit-code --path postrider
generate
if ! diff --recursive --brief --exclude '*.proto' "$fresh/postrider" postrider || ! diff --brief "$fresh/openapi.json" openapi.json || ! clients_are_fresh; then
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
