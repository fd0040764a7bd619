#!/bin/sh
# Runs ARM64 code under qemu-user. Further arguments go to `go test`.
#
#   arm64.sh contract   the contract's tests, against bin/static/arm64/slimhub
#   arm64.sh store      the store's own tests, then a ring passed each way between that hub and this machine's
set -eu

go=${GO:-go}
qemu=$(command -v qemu-aarch64 || command -v qemu-aarch64-static) || {
	echo "arm64: qemu-aarch64 is needed; on Debian it is in the package qemu-user" >&2
	exit 1
}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$qemu" "$PWD/bin/static/arm64/slimhub" >"$work/slimhub"
chmod +x "$work/slimhub"

contract() {
	tests=$(sed -n 's/^func \(Test[A-Za-z0-9_]*\)(.*/\1/p' e2e/contract_*_test.go e2e/levels_test.go | paste -s -d '|')
	# The tests themselves run on this machine.
	SLIMHUB_TEST_BIN=$work/slimhub $go test -tags goengine -count=1 -run "^($tests)\$" "$@" ./e2e
}

store() {
	export CGO_ENABLED=0
	# Emulated, the crash simulations outlast the default limit of ten minutes.
	GOARCH=arm64 $go test -exec "$qemu" -count=1 -timeout 45m "$@" ./segment ./index ./hub/... ./fuzz/... \
		./internal/vfs/... ./internal/wire ./cmd/slimhub/internal/settings ./cmd/slimhub/internal/front/metrics ./cmd/slimhub/internal/front/nhsp/...
	SLIMHUB_TEST_BIN=$work/slimhub $go test -tags long -count=1 -run BetweenArchitectures ./e2e
}

case ${1:-} in
contract | store) "$@" ;;
*)
	echo "usage: $0 contract|store [TEST FLAGS]" >&2
	exit 2
	;;
esac
