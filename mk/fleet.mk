# The fleet's tests at full size. See docs/guides/fleet.md.

.PHONY: fleet-test

fleet-test: zenoh ## Split 100,000 chunks among three workers, and kill and freeze two (TESTFLAGS=-v), on both editions
	$(GO) test -count=1 -timeout 30m -tags long $(TESTFLAGS) ./e2e -run TestFleetAtFullSize
	CGO_ENABLED=0 $(GO) test -count=1 -timeout 30m -tags long $(TESTFLAGS) ./e2e -run TestFleetAtFullSize
