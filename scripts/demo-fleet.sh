#!/usr/bin/env bash
# Runs a fleet of three nodes on loopback, with its page, until Ctrl-C or for DEMO_SECONDS.
# `make demo-fleet` builds the static programs, and passes their folder.
set -euo pipefail

PATH=$(realpath "$1"):$PATH
port=${DEMO_PORT:-17447}
page=$((port + 1))
work=$(mktemp -d)
clean_up() {
	for pid in $(jobs -p | tac); do
		if kill "$pid" 2>/dev/null; then wait "$pid" || true; fi
	done
	rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 0' INT
cd "$work"

say() { printf '\n== %s\n' "$*"; }
show() {
	echo "\$ $*"
	"$@"
}
# start NAME COMMAND... runs a program in the background, and waits until it is ready.
start() {
	echo "\$ ${*:2} &"
	: >"$1.log"
	"${@:2}" 2>>"$1.log" &
	until grep -q msg=ready "$1.log"; do
		kill -0 $! 2>/dev/null || { cat "$1.log" >&2 && exit 1; }
		sleep 0.1
	done
}
# On one machine each hub needs a port of its own for its senders.
local_endpoint() { echo "tcp/127.0.0.1:$((page + $1))"; }
send() {
	head -c $((RANDOM * 8 + 1)) /dev/urandom >chunk
	slimhub send --creds "fleet/edge-$1.creds" --connect "$(local_endpoint "$1")" chunk >/dev/null
}

say "Making a fleet"
show slimfleet init fleet --router "127.0.0.1:$port"
show slimfleet add fleet edge-1 edge-2 edge-3 --role edge
show slimfleet add fleet office --role consumer

say "Starting the router and three nodes"
start router slimfleet serve fleet/router --http "$page" --state state --ask-every 1s
for n in 1 2 3; do
	start "edge-$n" slimhub serve --creds "fleet/edge-$n.creds" --listen "$(local_endpoint $n)" \
		--data-dir "edge-$n" --capacity 64MiB --ack-slots 65536 --min-free 0
	send $n
done
edge_3=$!

say "Draining them"
until slimhub status --check --creds fleet/office.creds --hub edge-1,edge-2,edge-3 >/dev/null 2>&1; do sleep 0.1; done
show slimhub recv --shared --until-drained --creds fleet/office.creds inbox

say "Open http://127.0.0.1:$page/. edge-1 is drained, edge-2 builds a backlog, and edge-3 dies in 10 s. Ctrl-C ends it."
slimhub recv --shared --creds fleet/office.creds --hub edge-1 inbox >/dev/null &
for ((second = 0; second < ${DEMO_SECONDS:-3600}; second++)); do
	send 1
	send 2
	rm -f inbox/*/*
	if ((second == 10)); then kill "$edge_3"; fi
	sleep 1
done
