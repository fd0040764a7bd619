# The relay, the demonstration, and the tests of the relay and the client that are too long for CI.

.PHONY: bin/slimrelay bin/filerelay demo relay-test bench-relay kill-test failover-test slow-link-test

# filerelay is slimrelay's earlier name.
bin/slimrelay bin/filerelay: zenoh
	$(GO_BUILD) -o $@ ./cmd/slimrelay

demo: bin/slimhub bin/slimrelay ## Relay DEMO_FOLDER (default: Go's src/net) through a hub that is killed midway
	scripts/demo.sh

relay-test: zenoh ## Relay the Go toolchain's folder and a 2 GiB stream while hubs and the receiver are killed; simulate power cuts for 20,000 seeds
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^TestFullSize' ./cmd/slimrelay
	$(GO) test -count=1 -timeout 30m -run '^TestWhatIsConfirmed' ./cmd/slimrelay/internal/inbound -seeds 20000
	$(GO) test -count=1 -timeout 30m -run '^TestEachLine' ./cmd/slimrelay/internal/follow -seeds 20000

RSYSLOG_DIR := .deps/rsyslog
RELAY_BENCH ?= .

bench-relay: static-$(GOARCH) $(RSYSLOG_DIR)/usr/sbin/rsyslogd ## Measure the static slimrelay's speed, memory and bytes on the link, beside rsyslog (RELAY_BENCH=regexp)
	SLIMHUB_TEST_PROGRAMS="$(CURDIR)/bin/static/$(GOARCH)" SLIMHUB_TEST_RSYSLOG="$(abspath $(RSYSLOG_DIR))" CGO_ENABLED=0 \
		$(GO) test -run '^$$' -bench '$(RELAY_BENCH)' -benchtime 1x ./cmd/slimrelay

# It is unpacked and not installed, since that would take over this machine's logging.
$(RSYSLOG_DIR)/usr/sbin/rsyslogd:
	mkdir -p $(RSYSLOG_DIR)
	cd $(RSYSLOG_DIR) && apt-get download rsyslog rsyslog-relp librelp0 libestr0 libfastjson4 liblognorm5 || \
		{ echo "This needs Debian's packages: run apt-get update first." >&2; exit 1; }
	for package in $(RSYSLOG_DIR)/*.deb; do dpkg-deb --extract $$package $(RSYSLOG_DIR); done

kill-test: zenoh ## Kill a loaded hub 200 times, and check every ACKed chunk
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^TestTwoHundredKills' ./e2e

failover-test: zenoh ## Send 100,000 chunks through two hubs that are killed at random; freeze a hub and a consumer
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^Test(HundredThousandChunks|LongFreeze)' ./e2e

slow-link-test: zenoh ## Send and drain a backlog at 1 Mbit/s with 300 ms of delay
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^TestOneMegabit' ./e2e
