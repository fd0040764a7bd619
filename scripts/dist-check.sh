#!/bin/sh
# Uses what is shipped as an operator would. Make runs it. Only the chroot needs root, or a user namespace.
#
#   dist-check.sh archive FILE     unpack FILE elsewhere, and relay files with it
#   dist-check.sh clone            clone this repository, `make dist install` there, remove the clone, and relay with both
#   dist-check.sh unit             install dist/slimhub into a scratch prefix, and have systemd-analyze judge the unit
#   dist-check.sh static ARCH MAX  hold bin/static/ARCH/slimhub to MAX bytes, and relay files with it in an empty chroot
#   dist-check.sh metrics          have promtool judge the /metrics of bin/slimhub after a relay
set -eu

work=$(mktemp -d)
hub=
trap '[ -z "$hub" ] || kill "$hub" 2>/dev/null; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

fail() { echo "dist-check: $*" >&2; exit 1; }

# Every command runs with no environment, as the program must be able to. $launcher is what starts
# it in a chroot, and $root is that chroot.
launcher='env -i' root=
bare() { $launcher "$program" "$@"; }

start_hub() {
	run=$(mktemp -d "${root:-$work}/run.XXXXXX")
	inside=${run#"$root"}
	for _ in 1 2 3 4 5; do # another port, if this one is taken
		endpoint=tcp/127.0.0.1:$(shuf -i 10000-30000 -n 1)
		: >"$run/log"
		$launcher "$program" serve -s "$inside/ring" --capacity 64MiB --ack-slots 4096 --min-free 0 \
			--listen "$endpoint" --http 127.0.0.1:0 2>"$run/log" &
		hub=$!
		for _ in $(seq 600); do
			! grep -q msg=ready "$run/log" || return 0
			kill -0 "$hub" 2>/dev/null || continue 2
			sleep 0.1
		done
		break
	done
	fail "the hub did not start: $(cat "$run/log")"
}

stop_hub() {
	kill "$hub"
	wait "$hub" || fail "the hub did not stop cleanly: $(cat "$run/log")"
	hub=
	rm -rf "$run"
}

relay() {
	mkdir "$run/out"
	for bytes in 1 1000 65536 1048576; do
		head -c $bytes /dev/urandom >"$run/out/$(printf %032x $bytes)"
		bare send --connect "$endpoint" "$inside/out/$(printf %032x $bytes)" >/dev/null
	done
	timeout 60 $launcher "$program" recv --connect "$endpoint" --until-drained "$inside/in" >/dev/null
	diff -r "$run/out" "$run/in"
}

# use PROGRAM: it must relay files with the libzenohc that was shipped beside it, or with none.
use() {
	program=$1
	start_hub
	! grep libzenohc "/proc/$hub/maps" | grep -qvF "$(dirname "$(realpath "$program")")/libzenohc.so" || fail "$program took libzenohc from elsewhere"
	relay
	stop_hub
	echo "ok: $(bare --version 2>&1 | xargs) in ${program#"$work"/} relayed identical files for $(id -un)"
}

use_archive() {
	mkdir "$work/unpacked here"
	tar -xf "$1" -C "$work/unpacked here"
	(cd "$(dirname "$1")" && sha256sum --check --quiet "$(basename "$1").sha256")
	(cd "$work/unpacked here"/* && sha256sum --check --quiet SHA256SUMS)
	use "$work/unpacked here"/*/slimhub
}

# use_static ARCH MAX
use_static() {
	size=$(stat -c %s "bin/static/$1/slimhub")
	[ "$size" -le "$2" ] || fail "bin/static/$1/slimhub has $size bytes, and may have at most $2"
	root=$work/root program=/slimhub
	mkdir "$root"
	cp "bin/static/$1"/* "$root"
	launcher="env -i $(PATH=$PATH:/usr/sbin:/sbin command -v chroot) $root"
	[ "$(id -u)" = 0 ] || launcher="unshare --map-root-user $launcher"
	case $1 in amd64) machine=x86_64 ;; *) machine=aarch64 ;; esac
	if [ "$machine" != "$(uname -m)" ]; then
		# The emulator comes along with its libraries, which are of no use to a foreign program.
		qemu=$(command -v "qemu-$machine") || fail "qemu-$machine is needed; on Debian it is in the package qemu-user"
		for file in "$qemu" $(ldd "$qemu" | grep -o '/[^ ]*'); do cp -L --parents "$file" "$root"; done
		launcher="$launcher $qemu"
	fi
	start_hub
	relay
	stop_hub
	for built in "bin/static/$1"/*; do $launcher "/${built##*/}" --version; done
	echo "ok: bin/static/$1/slimhub has $size bytes, and relayed identical files in an empty chroot"
}

use_clone() {
	git clone --quiet "file://$PWD" "$work/clone"
	# The clone gets its own copy of the library, so that it goes with the clone.
	mkdir "$work/clone/.deps"
	cp -RL "$ZENOH_DIR" "$work/clone/.deps/zenoh"
	env -u MAKEFLAGS -u ZENOH_PREFIX make -C "$work/clone" dist install PREFIX="$work/prefix" DESTDIR=
	mv "$work"/clone/dist/*.tar.xz* "$work"
	rm -rf "$work/clone"
	use_archive "$work"/slimhub-*.tar.xz
	use "$work/prefix/bin/slimhub"
	for other in slimcollect slimrelay; do
		tar -xf "$work/$other"-*.tar.xz -C "$work"
		env -i "$work/$other"-*/$other --version
		env -i "$work/prefix/bin/$other" --version
	done
}

judge_unit() {
	PREFIX="$work/prefix" DESTDIR='' dist/slimhub/install.sh
	unit=$work/prefix/lib/systemd/system/slimhub.service
	# It exits with 0 after a line that it ignores, so any word about the unit is a failure.
	verdict=$(systemd-analyze verify "$unit" 2>&1) || fail "$verdict"
	! echo "$verdict" | grep slimhub || fail "systemd-analyze objects to the unit"
	exposure=$(systemd-analyze security --offline=true --threshold=20 "$unit") || fail "$exposure"
	echo "$exposure" | tail -n 1
	"$work/prefix/bin/slimhub" check-config --config "$work/prefix/etc/slimhub/slimhub.toml" >/dev/null
}

judge_metrics() {
	program=$PWD/bin/slimhub
	start_hub
	relay
	curl --silent --show-error --fail --noproxy '*' --output "$work/page" "http://$(sed -n 's/.*healthz" addr=//p' "$run/log")/metrics"
	stop_hub
	grep -qx 'slimhub_stored_total 4' "$work/page" || fail "the page does not count the 4 chunks"
	"$PROMTOOL" check metrics <"$work/page"
	echo "ok: promtool accepts /metrics"
}

case ${1:-} in
archive) use_archive "$2" ;;
clone) use_clone ;;
static) use_static "$2" "$3" ;;
unit) judge_unit ;;
metrics) judge_metrics ;;
*) fail "usage: $0 archive FILE | clone | static ARCH MAX | unit | metrics" ;;
esac
