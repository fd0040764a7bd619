#!/usr/bin/env bash
# Builds the programs of the last release from git's history, for the tests of mixed versions.
# It needs the cgo flags that make sets.
#
# usage: release.sh FOLDER
set -euo pipefail

release=94b5d32
output=$(realpath -m "$1")
cd "$(dirname "$0")/.."

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
  echo "release.sh: commit $release is not here. Use a full clone, or run: git fetch --unshallow" >&2
  exit 1
fi
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
git archive "$release" | tar -x -C "$source"
CGO_ENABLED=1 "${GO:-go}" -C "$source" build -buildvcs=false -ldflags "-s -w -X main.version=$release" \
  -o "$output/" ./cmd/slimhub ./examples/filerelay
