# Benchmarks. bench/README.md describes them; ARGS passes flags to each.

BENCH_TOOLS := $(CURDIR)/.deps/bench

.PHONY: bench bench-peers bench-full bench-nhsp test-bench-peers bench-tools

bench: $(STATIC_HUB) ## Measure the store alone, ACKs through the single file, and the index
	SLIMHUB_TEST_BIN="$(CURDIR)/$(STATIC_HUB)" CGO_ENABLED=0 $(GO) test -run '^$$' -bench . ./bench $(ARGS)
	CGO_ENABLED=0 $(GO) test -run '^$$' -bench . ./index $(ARGS)

bench-peers: bin/slimhub $(STATIC_HUB) bench-tools ## Compare both editions with NATS JetStream (ARGS=--help)
	"$(BENCH_TOOLS)/peers" $(ARGS)

bench-full: $(STATIC_HUB) ## Measure ingest, restart, replay and memory with a full 10 GiB ring (ARGS=--help)
	CGO_ENABLED=0 $(GO) build -o "$(BENCH_TOOLS)/" ./bench/full
	"$(BENCH_TOOLS)/full" $(ARGS)

bench-nhsp: bin/slimhub ## Measure NHSP's speed, and the memory of the hub and the collector
	SLIMHUB_TEST_BIN="$(CURDIR)/bin/slimhub" $(GO) test -run '^$$' -bench NHSP -benchtime 1x -timeout 30m ./e2e $(ARGS)

test-bench-peers: $(STATIC_HUB) bench-tools ## Test the comparison itself, which is a module of its own
	CGO_ENABLED=0 $(GO) -C bench/peers test -count=1 ./...

bench-tools: zenoh
	CGO_ENABLED=0 $(GO) -C bench/peers build -o "$(BENCH_TOOLS)/" . github.com/nats-io/nats-server/v2
	$(GO) -C bench/peers build -o "$(BENCH_TOOLS)/peers-full" .
