#!/usr/bin/env bash
# Relays a folder through a hub that is killed midway, with the consumer offline
# until the end, and compares the copy. `make demo` builds the programs and runs it.
set -euo pipefail

folder=${DEMO_FOLDER:-$(go env GOROOT)/src/net}
endpoint=tcp/127.0.0.1:${DEMO_PORT:-17447}
bin=$(dirname "$0")/../bin

say() { printf '\n== %s\n' "$*"; }
fail() {
	echo "demo: $*" >&2
	exit 1
}
running() { kill -0 "$1" 2>/dev/null; }

[[ -d $folder ]] || fail "$folder is not a folder"
work=$(mktemp -d)
clean_up() {
	for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done
	wait
	rm -rf "$work"
}
trap clean_up EXIT

bytes=$(find "$folder/" -type f -printf '%s\n' | awk '{ sum += $1 } END { printf "%.0f", sum }')
entries=$(find "$folder/" -printf x | wc -c)
capacity_mib=$((64 + 2 * (bytes + entries * 4096) / 1048576))

start_hub() {
	"$bin/slimhub" serve --hub-id "demo-$$" --data-dir "$work/hub" --listen "$endpoint" \
		--capacity "${capacity_mib}MiB" --on-full reject --ack-slots 65536 --min-free 0 2>>"$work/hub.log" &
	hub=$!
	until [[ $("$bin/slimhub" status --connect "$endpoint" 2>/dev/null) == *"demo-$$"* ]]; do
		running "$hub" || fail "the hub did not start: $(cat "$work/hub.log")"
		sleep 0.1
	done
}

say "Starting a hub, and sending $folder ($bytes bytes) with no consumer"
"$bin/slimrelay" keygen "$work/key"
start_hub
# Slowed to about four seconds, so that there is a middle to kill the hub in.
"$bin/slimrelay" send --key "$work/key" --connect "$endpoint" --rate $((bytes / 4 + 1)) "$folder" &
sender=$!
sleep 2
"$bin/slimhub" status --connect "$endpoint"

if running "$sender"; then
	say "Killing the hub with SIGKILL while the sender is at work"
else
	say "Killing the hub with SIGKILL (the sender has already ended)"
fi
kill -KILL "$hub"
wait "$hub" 2>/dev/null || true

say "Restarting the hub: the sender repeats whatever was not ACKed"
start_hub
wait "$sender"
"$bin/slimhub" status --connect "$endpoint"

say "Bringing the consumer up"
"$bin/slimrelay" recv --key "$work/key" --connect "$endpoint" --until-drained "$work/copy"
"$bin/slimhub" status --connect "$endpoint"

say "Comparing"
diff -r "$folder" "$work/copy" || fail "the copy differs"
echo "The copy is identical: $(find "$work/copy" -type f -printf x | wc -c) files, $bytes bytes."
