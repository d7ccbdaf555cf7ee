#!/usr/bin/env bash
# Fails, with the cure, unless Go is at least the version that go.work names.
set -euo pipefail
cd "$(dirname "$0")/.."

needed="$(awk '$1 == "go" { print $2 }' go.work)"

refuse() {
	echo "Postrider needs Go $needed or newer, but $1." >&2
	echo "Install it from https://go.dev/doc/install (macOS: brew install go) and put it on PATH." >&2
	exit 1
}

command -v go >/dev/null || refuse "there is no go on PATH"

# Run inside the workspace, this lets Go switch to a newer toolchain where it may.
version="$(go version)" || refuse "$(command -v go) could not provide it"
found="$(sed -E 's/^[^0-9]*([0-9.]+).*/\1/' <<<"$version")"
printf '%s\n' "$needed" "$found" | sort -c -t . -k 1,1n -k 2,2n -k 3,3n 2>/dev/null ||
	refuse "$(command -v go) is $found"
