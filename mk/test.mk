# The tests, on both editions. Each program is linked once, and the tests find it through variables.

TEST_PROGRAMS := $(CURDIR)/bin/test
SLIMHUB_TEST_RELEASE_DIR ?= $(CURDIR)/.deps/release
export SLIMHUB_TEST_RELEASE_DIR

# Most of the slow tests only wait, for a lease or a timeout, so more run at once than there are cores.
# The linter runs vet.
TEST_RUN := -count=1 -parallel 6 -vet=off
SINGLE_TAGS := $(GO_TAGS),goengine

# The simulations in fuzz have one goroutine, and would take ten times as long under the race detector.
single_packages = $(GO) list -e -tags $(SINGLE_TAGS) $(PKGS) | grep -v -e '^slimhub/fuzz' -e '$(COLLECTOR)' -e /zen/zenohc

# Those of PKGS whose tests link zenoh-go. The others are the same in both editions, and run once.
full_packages = $(GO) list -test -f '{{.ImportPath}} {{.Deps}}' $(PKGS) | sed -n 's,^\([^ ]*\)\.test .*/zen/zenohc[] ].*,\1,p'

.PHONY: test test-single test-full test-collector test-collector-race race-programs collector-programs release-programs
.PHONY: check-client-module test-arm64 test-arm64-contract

test: test-single test-full test-collector ## Test both editions (PKGS=./hub TESTFLAGS=-v)

test-single: release-programs race-programs collector-programs ## Test the Go engine and the store, with the race detector, in the hub and the relay too
	packages=$$($(single_packages)); [ -z "$$packages" ] || \
		SLIMHUB_TEST_PROGRAMS="$(TEST_PROGRAMS)/single" GORACE=atexit_sleep_ms=0 \
		$(GO) test -race -tags $(SINGLE_TAGS) $(TEST_RUN) $(TESTFLAGS) $$packages

test-full: release-programs collector-programs ## Test what depends on zenoh-go, and simulated crashes
	$(GO_BUILD) -o "$(TEST_PROGRAMS)/full/" ./cmd/slimhub ./cmd/slimrelay ./e2e/testdata/worker
	packages=$$($(GO) list $(PKGS) | grep '^slimhub/fuzz'; $(full_packages)); [ -z "$$packages" ] || \
		SLIMHUB_TEST_PROGRAMS="$(TEST_PROGRAMS)/full" $(GO) test -tags $(GO_TAGS) $(TEST_RUN) $(TESTFLAGS) $$packages

test-collector: ## Test the collector as it is shipped, without cgo
	packages=$$($(GO) list $(PKGS) | grep '$(COLLECTOR)'); [ -z "$$packages" ] || \
		CGO_ENABLED=0 $(GO) test -tags $(GO_TAGS) $(TEST_RUN) $(TESTFLAGS) $$packages

# Its SQLite takes minutes to compile for the race detector.
test-collector-race: ## Test the collector with the race detector
	$(GO) test -race -count=1 -skip TestPagesFollowOneAnother $(TESTFLAGS) ./cmd/slimcollect/...

race-programs:
	$(GO) build -race -tags $(SINGLE_TAGS) -ldflags "$(GO_LDFLAGS)" -o "$(TEST_PROGRAMS)/single/" ./cmd/slimhub ./cmd/slimrelay ./e2e/testdata/worker

collector-programs:
	CGO_ENABLED=0 $(GO_BUILD) -o "$(TEST_PROGRAMS)/single/" ./cmd/slimcollect ./e2e/testdata/rows
	install -D -t "$(TEST_PROGRAMS)/full" "$(TEST_PROGRAMS)/single/slimcollect" "$(TEST_PROGRAMS)/single/rows"

release-programs: zenoh
	@[ -x "$(SLIMHUB_TEST_RELEASE_DIR)/slimhub" ] || GO="$(GO)" scripts/release.sh "$(SLIMHUB_TEST_RELEASE_DIR)"

check-client-module: zenoh ## Build a program that imports client in a module of its own, for three systems, with no C
	$(GO) test -tags long -count=1 -run ManualsSteps ./client

test-arm64: test-arm64-contract ## That, then the store's tests under qemu-user, and a ring carried between architectures
	GO="$(GO)" scripts/arm64.sh store $(TESTFLAGS)

test-arm64-contract: static-arm64 ## Run the contract's tests against the ARM64 single file under qemu-user
	GO="$(GO)" scripts/arm64.sh contract $(TEST_RUN) $(TESTFLAGS)
