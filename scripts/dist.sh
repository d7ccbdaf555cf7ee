#!/usr/bin/env bash
# Writes dist/: an archive of the postrider command for each platform, the SDKs' packages, and their checksums.
# QUICK=1 builds only for this machine, and with the flags of an ordinary build, so that it is mostly cached.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(node --print 'require("./sdk/typescript/package.json").version')
platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
build=(env CGO_ENABLED=0 go build -trimpath "-ldflags=-s -w")
if [ "${QUICK:-}" = 1 ]; then
	platforms=("$(go env GOOS)/$(go env GOARCH)")
	build=(go build)
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist

for platform in "${platforms[@]}"; do
	name="postrider_${version}_${platform/\//_}"
	echo "Building $name"
	GOOS=${platform%/*} GOARCH=${platform#*/} "${build[@]}" -o "$stage/$name/" ./tools/cmd/postrider
	cp -R LICENSE README.md docs "$stage/$name"
	tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
done

# Each package is made from a copy, which gets the licence.
cp -R sdk/python sdk/typescript "$stage"
cp LICENSE "$stage/python"
cp LICENSE "$stage/typescript"
(cd "$stage/python" && FLIT_NO_NETWORK=1 flit build --format wheel)
install -m 644 "$stage"/python/dist/*.whl dist
npm pack --silent --pack-destination dist "$stage/typescript"

cd dist
sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum --algorithm 256)
files=(*)
"${sum[@]}" "${files[@]}" | tee SHA256SUMS
