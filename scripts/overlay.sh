#!/bin/sh
# Writes FOLDER/overlay.json, for `go build -overlay`. It takes one line out of net/http for the build:
# the one that gives http.DefaultTransport a proxy. None of our programs uses that transport, yet the
# linker keeps the line, and with it 190 KB of code and tables for international domain names.
#
# usage: overlay.sh FOLDER
set -eu

go=${GO:-go}
original=$($go env GOROOT)/src/net/http/transport.go
mkdir -p "$1"
case $original in
"$($go env GOMODCACHE)"/*)
	echo "Go allows no overlay on a toolchain that it has downloaded itself, so slimhub will be 190 KB larger." >&2
	echo '{}' >"$1/overlay.json"
	;;
*)
	sed 's/^[[:space:]]*Proxy: *ProxyFromEnvironment,$//' "$original" >"$1/transport.go"
	printf '{"Replace": {"%s": "%s"}}\n' "$original" "$1/transport.go" >"$1/overlay.json"
	;;
esac
