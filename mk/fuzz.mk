# The long runs behind the promises. See docs/internals/testing.md.

CRASHES ?= 100000
SEED ?= 1
FUZZTIME ?= 10m
# package:target
FUZZ_TARGETS ?= fuzz:FuzzRecovery fuzz:FuzzAckedFile internal/wire:FuzzWire internal/wire:FuzzBatch internal/wire:FuzzDrop \
	internal/zen/codec:FuzzCodec internal/zen/link:FuzzHandshake internal/zen/config:FuzzJSON5 cmd/slimhub/internal/settings:FuzzSettings \
	cmd/slimhub/internal/front/nhsp:FuzzRequest cmd/slimcollect/internal/collect:FuzzNodeAnswer

.PHONY: crash teeth bitflips fuzz confirm-test

crash: ## Simulate 100,000 crashes (CRASHES, SEED), and one at every change of a short workload
	$(GO) test -count=1 -timeout 0 -v ./fuzz -run 'TestRandomCrashes|TestCrashAtEvery' -every-fault -crashes $(CRASHES) -seed $(SEED)

teeth: ## Take out each safeguard in turn, and show that the simulation then fails
	fuzz/teeth.sh

bitflips: ## Flip a bit in every byte of every file of a small ring, and give up each of its blocks
	$(GO) test -count=1 -timeout 0 -v ./fuzz -run 'TestOneFlippedBit|TestGivingUpAnyBlock' -every-byte

fuzz: zenoh ## Run each fuzz target for FUZZTIME (10m)
	set -e; for target in $(FUZZ_TARGETS); do \
		$(GO) test ./$${target%:*} -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x; \
	done

confirm-test: zenoh ## Time ACKs while 393,216 chunks are confirmed at once, on a ring of 2 GiB
	$(GO) test -tags long -count=1 -v ./e2e -run TestDiskAMassOfConfirmations
