#!/usr/bin/env bash
# Builds the programs of a release from git's history, for the tests of mixed versions.
# The first release needs the cgo flags that make sets. Later ones are built without cgo.
#
# usage: release.sh COMMIT FOLDER
set -euo pipefail
release=$1 output=$(realpath -m "$2")
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT

"$(dirname "$0")/checkout.sh" "$release" "$source"
case $release in
94b5d32) cgo=1 programs=(./cmd/slimhub ./examples/filerelay) ;;
*) cgo=0 programs=(./cmd/...) ;;
esac
CGO_ENABLED=$cgo "${GO:-go}" -C "$source" build -buildvcs=false -ldflags "-s -w -X main.version=$release" -o "$output/" "${programs[@]}"
