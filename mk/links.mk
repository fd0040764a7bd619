# The benchmark of slow, long and dropping links. bench/README.md has its method.

.PHONY: bench-links

bench-links: static-$(GOARCH) ## Compare slimhub with a NATS leaf node over four bad links; needs root (ARGS=--help)
	CGO_ENABLED=0 $(GO) -C bench/peers build -o "$(BENCH_TOOLS)/" ./links github.com/nats-io/nats-server/v2
	"$(BENCH_TOOLS)/links" --programs bin/static/$(GOARCH) $(ARGS)
