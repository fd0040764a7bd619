# Benchmarks. bench/README.md describes them; ARGS passes flags to each.

BENCH_TOOLS := $(CURDIR)/.deps/bench

.PHONY: bench bench-peers bench-full bench-nhsp test-bench-peers bench-tools

bench: bin/slimhub ## Measure the store alone, ACKs through the built hub, and the index
	SLIMHUB_TEST_BIN="$(CURDIR)/bin/slimhub" $(GO) test -run '^$$' -bench . ./bench $(ARGS)
	$(GO) test -run '^$$' -bench . ./index $(ARGS)

bench-peers: bin/slimhub bench-tools ## Compare with NATS JetStream and the no-disk ceiling (ARGS=--help)
	"$(BENCH_TOOLS)/peers" $(ARGS)

bench-full: bin/slimhub ## Measure ingest, restart, replay and memory with a full 10 GiB ring (ARGS=--help)
	$(GO) build -o "$(BENCH_TOOLS)/" ./bench/full
	"$(BENCH_TOOLS)/full" $(ARGS)

bench-nhsp: bin/slimhub ## Measure NHSP's speed, and the memory of the hub and the collector
	SLIMHUB_TEST_BIN="$(CURDIR)/bin/slimhub" $(GO) test -run '^$$' -bench NHSP -benchtime 1x -timeout 30m ./e2e $(ARGS)

test-bench-peers: bin/slimhub bench-tools ## Test the comparison itself, which is a module of its own
	$(GO) -C bench/peers test -count=1 ./...

bench-tools: zenoh
	$(GO) -C bench/peers build -o "$(BENCH_TOOLS)/" . ./ceiling github.com/nats-io/nats-server/v2
