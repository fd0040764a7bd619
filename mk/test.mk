# The tests, on both editions. Each program is linked once, and the tests find it through variables.

TEST_PROGRAMS := $(CURDIR)/bin/test
SLIMHUB_TEST_RELEASE_DIR ?= $(CURDIR)/.deps/release
export SLIMHUB_TEST_RELEASE_DIR

# Most of the slow tests only wait, for a lease or a timeout, so more run at once than there are cores.
# The linter runs vet.
TEST_RUN := -count=1 -parallel 6 -vet=off

# These run without the race detector. The simulations in fuzz have one goroutine, and would take ten times
# as long. The collector's SQLite takes minutes to compile for it, which `make test-collector-race` does.
UNRACED := ^slimhub/\(fuzz\|cmd/slimcollect\)

single_packages = $(GO) list -e -tags purego $(PKGS) | grep -v -e '$(UNRACED)' -e /zen/zenohc

# Those of PKGS whose tests link zenoh-go. The others are the same in both editions, and run once.
full_packages = $(GO) list -test -f '{{.ImportPath}} {{.Deps}}' $(PKGS) | sed -n 's,^\([^ ]*\)\.test .*/zen/zenohc[] ].*,\1,p'

.PHONY: test test-single test-full test-collector-race release-programs check-client-module test-arm64 test-arm64-contract

test: test-single test-full ## Test both editions (PKGS=./hub TESTFLAGS=-v)

test-single: release-programs ## Test the Go engine and the store, with the race detector, in the hub and the relay too
	$(GO) build -race -tags purego -ldflags "$(GO_LDFLAGS)" -o "$(TEST_PROGRAMS)/single/" ./cmd/slimhub ./cmd/slimrelay ./e2e/testdata/worker
	$(GO_BUILD) -o "$(TEST_PROGRAMS)/single/" ./cmd/slimcollect ./e2e/testdata/rows
	packages=$$($(single_packages)); [ -z "$$packages" ] || \
		SLIMHUB_TEST_PROGRAMS="$(TEST_PROGRAMS)/single" GORACE=atexit_sleep_ms=0 \
		$(GO) test -race -tags purego $(TEST_RUN) $(TESTFLAGS) $$packages

test-full: release-programs ## Test what depends on zenoh-go, the collector, and simulated crashes
	$(GO_BUILD) -o "$(TEST_PROGRAMS)/full/" ./cmd/... ./e2e/testdata/worker ./e2e/testdata/rows
	packages=$$($(GO) list $(PKGS) | grep '$(UNRACED)'; $(full_packages)); [ -z "$$packages" ] || \
		SLIMHUB_TEST_PROGRAMS="$(TEST_PROGRAMS)/full" $(GO) test $(TEST_RUN) $(TESTFLAGS) $$packages

test-collector-race: ## Test the collector with the race detector
	$(GO) test -race -count=1 -skip TestPagesFollowOneAnother $(TESTFLAGS) ./cmd/slimcollect/...

release-programs: zenoh
	@[ -x "$(SLIMHUB_TEST_RELEASE_DIR)/slimhub" ] || GO="$(GO)" scripts/release.sh "$(SLIMHUB_TEST_RELEASE_DIR)"

check-client-module: zenoh ## Build a program that imports client in a module of its own, for three systems, with no C
	$(GO) test -tags long -count=1 -run ManualsSteps ./client

test-arm64: test-arm64-contract ## That, then the store's tests under qemu-user, and a ring carried between architectures
	GO="$(GO)" scripts/arm64.sh store $(TESTFLAGS)

test-arm64-contract: static-arm64 ## Run the contract's tests against the ARM64 single file under qemu-user
	GO="$(GO)" scripts/arm64.sh contract -race $(TEST_RUN) $(TESTFLAGS)
