#!/bin/sh
# Builds cmd/slimhub as it is shipped: with the files of _standins in place of some packages of the
# standard library, which the hub links and never runs. The other programs do run them.
#
# usage: build-hub.sh [FLAGS OF go build]
set -eu
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Go refuses an overlay inside its module cache, which is where it puts a toolchain that it has fetched.
ln -s "$(${GO:-go} env GOROOT)" "$work/go"
export GOROOT="$work/go"

# stand_in PACKAGE prints the members of the overlay that hide the package's files, and add ours.
stand_in() {
	[ -d "$GOROOT/src/$1" ] || { echo "build-hub.sh: this Go has no package $1 to stand in for" >&2; exit 1; }
	printf '"%s": "",\n' "$GOROOT/src/$1"/*.go
	printf '"%s": "%s"' "$GOROOT/src/$1/standin.go" "scripts/_standins/${1##*/}.go"
}

{
	echo '{"Replace": {'
	for package in crypto/hpke vendor/golang.org/x/net/idna vendor/golang.org/x/net/http/httpproxy; do
		stand_in $package
		echo ,
	done
	stand_in flag
	echo '}}'
} >"$work/overlay.json"

"$GOROOT/bin/go" build -overlay "$work/overlay.json" "$@" ./cmd/slimhub
