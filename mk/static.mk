# The single file: static programs on the Go engine. Building them needs only Go. See docs/internals/building.md.

STATIC_ARCHES := amd64 arm64
STATIC_HUB := bin/static/$(GOARCH)/slimhub
STATIC_BYTES_MAX := 8000000

# Inlining makes code larger, so it is off in all but these packages, where chunks and TLS handshakes spend their time.
HOT_STANDARD := runtime internal/runtime/... internal/abi internal/bytealg internal/byteorder internal/chacha8rand \
	internal/goarch internal/stringslite internal/sync sync/... math/bits unicode/utf8 cmp iter slices bytes \
	encoding/binary encoding/base64 encoding/hex \
	crypto/internal/fips140/aes/... crypto/internal/fips140/alias crypto/internal/fips140deps/... \
	crypto/internal/fips140/mlkem crypto/internal/fips140/edwards25519/field
HOT_LIBRARIES := github.com/cespare/... golang.org/x/crypto/... modernc.org/... github.com/klauspost/... github.com/go-json-experiment/...
HOT_OURS := hub/... segment index internal/vfs internal/gauge internal/wire cmd/slimhub/internal/front/zenoh client/internal/send cmd/slimrelay/... \
	internal/zen/api internal/zen/codec internal/zen/keyexpr internal/zen/link internal/zen/session internal/zen/zenohc

# The name of a generic function spells out its types. maxshapelen puts a hash in place of a longer one, which saves 20 KB.
small_gcflags := -dwarf=false -d=maxshapelen=64
SMALL_FLAGS := -trimpath -buildvcs=false -tags=$(GO_TAGS) '-gcflags=all=-l $(small_gcflags)' \
	$(foreach package,$(HOT_STANDARD) $(HOT_LIBRARIES) $(HOT_OURS:%=slimhub/%),'-gcflags=$(package)=$(small_gcflags)')

# Go pads each function to a multiple of 32 bytes on x86-64. Leaving the padding out saves 170 KB.
function_alignment = -funcalign $(if $(filter amd64,$(1)),1,8)
# static_build takes an architecture, and a command that takes the flags of `go build`.
static_build = CGO_ENABLED=0 GOOS=linux GOARCH=$(1) GO="$(GO)" $(2) $(SMALL_FLAGS) \
	-ldflags "$(GO_LDFLAGS) $(call function_alignment,$(1))" -o bin/static/$(1)/
other_programs := $(addsuffix /...,$(filter-out ./cmd/slimhub,$(wildcard ./cmd/*)))
static_targets := $(addprefix static-,$(sort $(STATIC_ARCHES) $(GOARCH)))
static_hubs := $(static_targets:static-%=bin/static/%/slimhub)

.PHONY: static $(static_targets) $(static_hubs) check-static small-flags

static: $(STATIC_ARCHES:%=static-%) ## Build the static programs into bin/static/amd64 and bin/static/arm64

$(static_targets): static-%: bin/static/%/slimhub
	@echo "building bin/static/$*"
	@$(call static_build,$*,$(GO) build) $(other_programs)

$(static_hubs): bin/static/%/slimhub: 64-bit
	@echo "building $@"
	@$(call static_build,$*,scripts/build-hub.sh)

# Prints the flags in the form that GOFLAGS takes.
small-flags:
	@echo "$(SMALL_FLAGS)"

# Of another architecture only the hub is built, since the collector's SQLite takes a minute to compile.
check-static: static-$(GOARCH) $(filter-out $(STATIC_HUB),$(static_hubs)) ## Fail unless each static slimhub is under 8,000,000 bytes, and works in an empty chroot
	set -e; for arch in $(STATIC_ARCHES); do scripts/dist-check.sh static $$arch $(STATIC_BYTES_MAX); done
