# Benchmarks. bench/README.md describes them; ARGS passes flags to each.

BENCH_TOOLS := $(CURDIR)/.deps/bench
# AGAINST names a commit, whose single file and client then run in bench-peers beside this checkout's.
against := $(BENCH_TOOLS)/at/$(AGAINST)

.PHONY: bench-against bench bench-peers bench-full bench-nhsp test-bench-peers bench-tools

bench: $(STATIC_HUB) ## Measure the store alone, ACKs through the single file, and the index
	SLIMHUB_TEST_BIN="$(CURDIR)/$(STATIC_HUB)" CGO_ENABLED=0 $(GO) test -run '^$$' -bench . ./bench $(ARGS)
	CGO_ENABLED=0 $(GO) test -run '^$$' -bench . ./index $(ARGS)

bench-peers: bin/slimhub $(STATIC_HUB) bench-tools $(if $(AGAINST),bench-against) ## Compare both editions with NATS JetStream (ARGS=--help, AGAINST=COMMIT)
	"$(BENCH_TOOLS)/peers" $(if $(AGAINST),--against "$(against)") $(ARGS)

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

# The commit's own makefile builds its hub. Its client gets this checkout's benchmark, so that both are measured alike.
bench-against:
	rm -rf "$(against)"
	scripts/checkout.sh "$(AGAINST)" "$(against)/source"
	$(MAKE) -C "$(against)/source" VERSION="$(AGAINST)" $(STATIC_HUB)
	cp "$(against)/source/$(STATIC_HUB)" "$(against)"
	find "$(against)/source/bench" -name '*.go' -delete
	cp --parents internal/testing/resident/*.go bench/internal/rig/*.go bench/peers/*.go "$(against)/source"
	CGO_ENABLED=0 $(GO) -C "$(against)/source/bench/peers" build -buildvcs=false -o "$(against)/" .
	rm -rf "$(against)/source"
