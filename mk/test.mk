# The tests. Each program is linked once, and the tests find it through variables. See docs/internals/testing.md.

SLIMHUB_TEST_RELEASE_DIR ?= $(CURDIR)/.deps/release
export SLIMHUB_TEST_RELEASE_DIR

# A test takes each program from the first of these folders that has it.
TEST_PROGRAMS := $(CURDIR)/bin/test
shipped_programs := $(CURDIR)/bin/static/$(GOARCH):$(TEST_PROGRAMS)/tools
# These are built again for the full edition, and for the race detector.
engine_programs := ./cmd/slimhub ./cmd/slimrelay ./e2e/testdata/worker

# Most of the slow tests only wait, for a lease or a timeout, so more run at once than there are cores.
# The linter runs vet.
TEST_RUN := -count=1 -parallel 6 -vet=off
SINGLE_TAGS := $(GO_TAGS),goengine

# Tests whose names start with these are about the disk, the manual, the command line or the collector.
# The engine makes no difference to them, so test-full leaves them out.
ONE_ENGINE := TestDisk TestManual TestCLIEveryVerb TestCLIWrongUsage TestCLIVerify TestOperatorRingGrows TestProgramHealth \
	TestNHSPCollector TestProgramCollector TestSecondReleaseCollector TestSecondReleaseShares \
	TestAFullDisk TestOneSyncServes TestAReceiverGoesOnAfterAFault TestOnAnOldKernel \
	TestEachLineArrives TestLogsWithOneName TestAWatchedFolder TestHolesStay TestATimeThat TestAReleasedReceiver
space := $() $()

# A simulation has one goroutine, so the race detector would find nothing there, and make it ten times as slow.
SIMULATIONS := -e '^slimhub/fuzz' -e '^slimhub/cmd/slimrelay/internal/\(inbound\|follow\|journal\)'
# The tests of these packages link zenoh-go, and check nothing that depends on it.
NO_SESSIONS := -e '^slimhub/bench' -e '^slimhub/client/internal' -e '^slimhub/cmd/slimfleet' -e '^slimhub/cmd/slimrelay/internal' \
	-e '/internal/front$$' -e '/internal/front/report$$'

single_packages = $(GO) list -e -tags $(SINGLE_TAGS) $(PKGS) | grep -v $(SIMULATIONS) -e '$(COLLECTOR)' -e /zen/zenohc
simulation_packages = $(GO) list $(PKGS) | grep $(SIMULATIONS)
collector_packages = $(GO) list $(PKGS) | grep '$(COLLECTOR)'
full_packages = $(GO) list -test -f '{{.ImportPath}} {{.Deps}}' $(PKGS) | sed -n 's,^\([^ ]*\)\.test .*/zen/zenohc[] ].*,\1,p' | \
	grep -v $(NO_SESSIONS)

# test_each takes a command that lists packages, and one that tests them. e2e takes longest, so it starts first.
test_each = packages=$$($(1) | sed '/\/e2e$$/!s/^/ /' | LC_ALL=C sort -r); [ -z "$$packages" ] || $(2) $(TEST_RUN) $(TESTFLAGS) $$packages
race_test = GORACE=atexit_sleep_ms=0 $(GO) test -race -tags $(SINGLE_TAGS)

test_parts := test-single test-simulation test-full test-collector test-allocations
program_sets := test-programs release-programs collector-programs full-programs race-programs

.PHONY: test $(test_parts) $(program_sets) test-race-programs test-collector-race
.PHONY: test-long-waits check-client-module test-arm64 test-arm64-contract

# With the flags of the shipped builds, the tests share what those compile, and test the same code.
$(test_parts) $(program_sets) test-race-programs: export GOFLAGS := $(shell $(GO) env GOFLAGS) $(SMALL_FLAGS)

# The parts wait about as long as they work, so two run at a time.
test: ## Test both editions (PKGS=./hub TESTFLAGS=-v)
	@$(MAKE) --no-print-directory -j2 --keep-going --output-sync $(test_parts)

test-single: test-programs ## Test the Go engine and the store with the race detector, and the shipped static programs
	@$(call test_each,$(single_packages),SLIMHUB_TEST_PROGRAMS="$(shipped_programs)" $(race_test))

test-full: test-simulation test-programs full-programs ## Test what depends on zenoh-go, and simulated crashes
	@$(call test_each,$(full_packages),SLIMHUB_TEST_PROGRAMS="$(TEST_PROGRAMS)/full:$(shipped_programs)" $(GO) test -skip '^($(subst $(space),|,$(ONE_ENGINE)))')

test-simulation:
	@$(call test_each,$(simulation_packages),CGO_ENABLED=0 $(GO) test)

test-collector: collector-programs ## Test the collector as it is shipped, without cgo
	@$(call test_each,$(collector_packages),SLIMHUB_TEST_PROGRAMS="$(shipped_programs)" CGO_ENABLED=0 $(GO) test)

# The race detector allocates, so the tests that count allocations are in files that it leaves out.
test-allocations: ## Run the tests that cannot run under the race detector, on the Go engine
	@files=$$(grep -ls '^//go:build.*!race' $$($(GO) list -e $(PKGS) | sed 's,^slimhub\(.*\),.\1/*_test.go,')); [ -z "$$files" ] || \
		CGO_ENABLED=0 $(GO) test -run "^($$(sed -n 's/^func \(Test\w*\).*/\1/p' $$files | paste -s -d '|'))$$" \
		$(TEST_RUN) $(TESTFLAGS) $$(dirname $$files | sort -u)

test-race-programs: test-programs race-programs ## Run test-single with the race detector in the hub and the relay too
	@$(call test_each,$(single_packages),SLIMHUB_TEST_PROGRAMS="$(TEST_PROGRAMS)/race:$(shipped_programs)" $(race_test))

# Its SQLite takes minutes to compile for the race detector.
test-collector-race: ## Test the collector with the race detector
	$(GO) test -race -count=1 -skip TestPagesFollowOneAnother $(TESTFLAGS) ./cmd/slimcollect/...

test-programs: collector-programs release-programs
	@CGO_ENABLED=0 $(GO_BUILD) -o "$(TEST_PROGRAMS)/tools/" ./e2e/testdata/worker
	@$(GO_BUILD) -o "$(TEST_PROGRAMS)/tools/" ./e2e/testdata/router

collector-programs: static-$(GOARCH)
	@CGO_ENABLED=0 $(GO_BUILD) -o "$(TEST_PROGRAMS)/tools/" ./e2e/testdata/rows

full-programs: zenoh
	@$(GO_BUILD) -o "$(TEST_PROGRAMS)/full/" $(engine_programs)

race-programs:
	@$(GO) build -race -tags $(SINGLE_TAGS) -ldflags "$(GO_LDFLAGS)" -o "$(TEST_PROGRAMS)/race/" $(engine_programs)

# The first release's programs lie in the folder itself, and each later one has a folder in it.
# They come after the static programs, which compile most of what they need.
release-programs: zenoh static-$(GOARCH)
	@set -e; for release in $(RELEASES); do \
		folder="$(SLIMHUB_TEST_RELEASE_DIR)/$${release#$(firstword $(RELEASES))}"; \
		[ -x "$$folder/slimhub" ] || GO="$(GO)" scripts/release.sh $$release "$$folder"; \
	done

test-long-waits: zenoh ## Wait out, in real time, the timeouts that `make test` passes in simulated time
	$(GO) test -tags long -count=1 -run '^TestLongWait' $(TESTFLAGS) ./e2e ./cmd/slimhub/internal/front

check-client-module: zenoh ## Build a program that imports client in a module of its own, for three systems, with no C
	$(GO) test -tags long -count=1 -run ManualsSteps ./client

test-arm64: test-arm64-contract ## That, then the store's tests under qemu-user, and a ring carried between architectures
	GO="$(GO)" scripts/arm64.sh store $(TESTFLAGS)

test-arm64-contract: static-arm64 ## Run the contract's tests against the ARM64 single file under qemu-user
	GO="$(GO)" scripts/arm64.sh contract $(TEST_RUN) $(TESTFLAGS)
