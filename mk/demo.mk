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

bench-relay: static-$(GOARCH) ## Measure the static slimrelay's speed and memory
	SLIMHUB_TEST_PROGRAMS="$(CURDIR)/bin/static/$(GOARCH)" CGO_ENABLED=0 $(GO) test -run '^$$' -bench . -benchtime 1x ./cmd/slimrelay

kill-test: zenoh ## Kill a loaded hub 200 times, and check every ACKed chunk
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^TestTwoHundredKills' ./e2e

failover-test: zenoh ## Send 100,000 chunks through two hubs that are killed at random; freeze a hub and a consumer
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^Test(HundredThousandChunks|LongFreeze)' ./e2e

slow-link-test: zenoh ## Send and drain a backlog at 1 Mbit/s with 300 ms of delay
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^TestOneMegabit' ./e2e
