#!/bin/sh
# Tests the packages that need no C library as ARM64 code under qemu-user, then passes one ring
# back and forth between this machine's architecture and ARM64. Arguments go to `go test`.
set -eu

go=${GO:-go}
qemu=$(command -v qemu-aarch64 || command -v qemu-aarch64-static) || {
	echo "arm64: qemu-aarch64 is needed; on Debian it is in the package qemu-user" >&2
	exit 1
}
export CGO_ENABLED=0

# Emulated, the crash simulations outlast the default limit of ten minutes.
GOARCH=arm64 $go test -exec "$qemu" -count=1 -timeout 45m "$@" ./segment ./index ./hub ./fuzz/... \
	./internal/vfs ./internal/vfs/cell ./internal/wire ./cmd/slimhub/internal/settings ./internal/front/metrics ./internal/front/nhsp/...

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
$go build -o "$work/native" ./scripts/arm64ring
GOARCH=arm64 $go build -o "$work/arm64" ./scripts/arm64ring

"$work/native" "$work/born-native" 0
"$qemu" "$work/arm64" "$work/born-native" 1
"$work/native" "$work/born-native" 2

"$qemu" "$work/arm64" "$work/born-arm64" 0
"$work/native" "$work/born-arm64" 1
"$qemu" "$work/arm64" "$work/born-arm64" 2
