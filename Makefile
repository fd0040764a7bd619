# Builds, tests and runs slimhub. Further targets are in mk/; `make help` lists them all.

.DEFAULT_GOAL := build

GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
GOARCH := $(shell $(GO) env GOARCH)
GO_TAGS := nethttpomithttp2
GO_LDFLAGS = -s -w -X main.version=$(VERSION)
GO_BUILD = $(GO) build -tags $(GO_TAGS) -ldflags "$(GO_LDFLAGS)"

PKGS ?= ./...
TESTFLAGS ?=
ARGS ?=

LINT_VERSION := v2.12.2
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),.deps/bin/golangci-lint)

include mk/zenoh.mk mk/static.mk
include $(filter-out mk/zenoh.mk mk/static.mk,$(wildcard mk/*.mk))

.PHONY: build bin/slimhub run lint check-tools help clean distclean 64-bit

build: zenoh ## Build the full edition into bin/
	$(GO_BUILD) -o bin/ ./cmd/...

bin/slimhub: zenoh
	$(GO_BUILD) -o $@ ./cmd/slimhub

RUN_ARGS = serve --data-dir .run/data --capacity 64MiB --ack-slots 65536 $(ARGS)

run: 64-bit ## Start a hub with a 64 MiB ring in .run/ (ARGS adds flags)
	@if command -v $(firstword $(shell $(GO) env CC)) >/dev/null && $(MAKE) --no-print-directory zenoh; then \
		$(MAKE) --no-print-directory run-full; \
	else \
		echo "The full edition needs a C compiler and libzenohc, and one is missing: running the single file." >&2; \
		$(MAKE) --no-print-directory run-static; \
	fi

.PHONY: run-full run-static

run-full: bin/slimhub
	bin/slimhub $(RUN_ARGS)

run-static: $(STATIC_HUB) ## The same, with the single file
	cp --remove-destination $< bin/slimhub
	bin/slimhub $(RUN_ARGS)

# The collector is shipped without cgo. It is linted and tested that way too, so that its SQLite is compiled once.
COLLECTOR := ^slimhub/cmd/slimcollect

# The second run covers the programs that are shipped only without cgo, and the packages that differ on the Go engine.
STATIC_PKGS := ./cmd/slimcollect/... ./cmd/slimfleet/... ./internal/zen/... ./internal/testing/... ./e2e

lint: zenoh $(GOLANGCI_LINT) ## Check both editions' Go code, its formatting and the directions of its imports
	$(GOLANGCI_LINT) run $(or $(filter-out ./...,$(PKGS)),$$($(GO) list -e ./... | grep -v '$(COLLECTOR)' | sed 's/^slimhub/./'))
	CGO_ENABLED=0 $(GOLANGCI_LINT) run $(or $(filter-out ./...,$(PKGS)),$(STATIC_PKGS))

# What the checks fetch, so that CI can do that while it compiles.
check-tools: $(VENV)/installed $(PROMTOOL) sysroot .deps/bin/apidiff

64-bit:
	@$(if $(filter 386 arm mips mipsle,$(GOARCH)),$(error slimhub needs a 64-bit system, since it maps its ring into memory, and $(GOARCH) has 32 bits))

.deps/bin/golangci-lint:
	GOBIN="$(CURDIR)/.deps/bin" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

clean: ## Remove what was built
	rm -rf bin dist

distclean: clean ## Also remove fetched libraries and tools, and the ring of `make run`
	rm -rf .deps .run
