# The single file: static programs on the Go engine. Building them needs only Go. See docs/building.md.

STATIC_ARCHES := amd64 arm64
STATIC_HUB := bin/static/$(GOARCH)/slimhub
STATIC_BYTES_MAX := 8000000

# Inlining makes code larger, so it is off in these packages, which no chunk spends time in.
COLD_PACKAGES := net/... crypto/tls crypto/x509/... vendor/golang.org/x/net/... vendor/golang.org/x/text/... \
	encoding/json encoding/asn1 fmt log/... mime/... math/big reflect \
	github.com/BurntSushi/toml/... github.com/spf13/pflag slimhub/cmd/slimhub/...
SMALL_FLAGS := -trimpath -buildvcs=false -tags $(GO_TAGS) -gcflags=all=-dwarf=false \
	$(foreach package,$(COLD_PACKAGES),'-gcflags=$(package)=-l -dwarf=false')

static_build = CGO_ENABLED=0 GOOS=linux GOARCH=$(1) $(GO) build $(SMALL_FLAGS) -ldflags "$(GO_LDFLAGS)" -o bin/static/$(1)/
static_targets := $(addprefix static-,$(sort $(STATIC_ARCHES) $(GOARCH)))

.PHONY: static $(static_targets) $(STATIC_HUB) check-static

static: $(STATIC_ARCHES:%=static-%) ## Build the static programs into bin/static/amd64 and bin/static/arm64

$(static_targets): static-%:
	@echo "building bin/static/$*"
	@$(call static_build,$*) ./cmd/...

$(STATIC_HUB): 64-bit
	@echo "building $@"
	@$(call static_build,$(GOARCH)) ./cmd/slimhub

check-static: static ## Fail unless each static slimhub is under 8,000,000 bytes, and works in an empty chroot
	set -e; for arch in $(STATIC_ARCHES); do scripts/dist-check.sh static $$arch $(STATIC_BYTES_MAX); done
