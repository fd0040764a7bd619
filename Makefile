# Builds, tests and runs slimhub. Further targets are in mk/; `make help` lists them all.

.DEFAULT_GOAL := build

GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
GO_TAGS := nethttpomithttp2
GO_LDFLAGS = -s -w -X main.version=$(VERSION)
GO_BUILD = $(GO) build -tags $(GO_TAGS) -ldflags "$(GO_LDFLAGS)"

PKGS ?= ./...
TESTFLAGS ?=
ARGS ?=

LINT_VERSION := v2.12.2
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),.deps/bin/golangci-lint)

include mk/zenoh.mk
include $(filter-out mk/zenoh.mk,$(wildcard mk/*.mk))

.PHONY: build bin/slimhub test run lint help clean distclean

build: zenoh ## Build the programs into bin/
	$(GO_BUILD) -o bin/ ./cmd/...

bin/slimhub: zenoh
	$(GO_BUILD) -o $@ ./cmd/slimhub

# These have one goroutine, so the race detector would only make them ten times slower.
SIMULATIONS := TestRandomCrashes|TestCrashAtEvery|TestOneFlippedBit

test: bin/slimhub ## Run the tests with the race detector (PKGS=./hub TESTFLAGS=-v)
	SLIMHUB_TEST_BIN="$(CURDIR)/bin/slimhub" $(GO) test -race -count=1 -skip '$(SIMULATIONS)' $(TESTFLAGS) $(PKGS)
	$(if $(filter ./... ./fuzz,$(PKGS)),$(GO) test -count=1 -run '$(SIMULATIONS)' $(TESTFLAGS) ./fuzz)

run: bin/slimhub ## Start a hub with a 64 MiB ring in .run/ (ARGS adds flags)
	bin/slimhub serve --data-dir .run/data --capacity 64MiB --ack-slots 65536 $(ARGS)

lint: zenoh $(GOLANGCI_LINT) ## Check the Go code and its formatting
	$(GOLANGCI_LINT) run $(PKGS)

.deps/bin/golangci-lint:
	GOBIN="$(CURDIR)/.deps/bin" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

clean: ## Remove what was built
	rm -rf bin dist

distclean: clean ## Also remove fetched libraries and tools, and the ring of `make run`
	rm -rf .deps .run
