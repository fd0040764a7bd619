# The demonstration, and the client's tests that are too long for CI.

.PHONY: bin/filerelay demo kill-test failover-test slow-link-test

bin/filerelay: zenoh
	$(GO_BUILD) -o $@ ./examples/filerelay

demo: bin/slimhub bin/filerelay ## Relay DEMO_FOLDER (default: Go's src/net) through a hub that is killed midway
	scripts/demo.sh

kill-test: zenoh ## Kill a loaded hub 200 times, and check every ACKed chunk
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^TestTwoHundredKills' ./e2e

failover-test: zenoh ## Send 100,000 chunks through two hubs that are killed at random; freeze a hub and a consumer
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^Test(HundredThousandChunks|LongFreeze)' ./e2e

slow-link-test: zenoh ## Send and drain a backlog at 1 Mbit/s with 300 ms of delay
	$(GO) test -tags long -count=1 -timeout 30m -v -run '^TestOneMegabit' ./e2e
