# Archives, installation, and the checks on what is shipped. See docs/operations.md.

PREFIX ?= /usr/local
PROMTOOL ?= $(or $(shell command -v promtool),.deps/bin/promtool)

dist = GO="$(GO)" GO_TAGS="$(GO_TAGS)" VERSION="$(VERSION)" ZENOH_DIR="$(zenoh_dir)" scripts/dist.sh
dist_programs := slimhub slimcollect
dist_stages := $(dist_programs:%=stage-%)
dist_archives := $(dist_programs:%=dist-%)
dist_installs := $(dist_programs:%=install-%)

.PHONY: dist install size-check check-archive check-install check-unit check-monitoring test-arm64
.PHONY: sysroot $(dist_stages) $(dist_archives) $(dist_installs)

dist: $(dist_archives) ## Pack an archive for each program into dist/

install: $(dist_installs) ## Install both programs, the unit and the settings (PREFIX, DESTDIR)

sysroot:
	@$(dist) sysroot

stage-slimhub: zenoh
$(dist_stages): stage-%: sysroot
	$(dist) stage $*

$(dist_archives): dist-%: stage-%
	$(dist) pack $*

$(dist_installs): install-%: stage-%
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" dist/$*/install.sh

size-check: dist-slimhub ## Fail unless slimhub is under 8 MiB and its archive under 8 MB
	$(dist) size slimhub

check-archive: dist-slimhub ## Relay files with the archive, unpacked elsewhere
	scripts/dist-check.sh archive "$$($(dist) name slimhub)"

check-install: zenoh ## Relay files with the archive and with `make install`, from a clone that is then removed
	ZENOH_DIR="$(zenoh_dir)" scripts/dist-check.sh clone

check-unit: stage-slimhub ## Check the installed unit with systemd-analyze
	scripts/dist-check.sh unit

check-monitoring: bin/slimhub $(PROMTOOL) ## Check a running hub's metrics and the alert rules with promtool
	$(PROMTOOL) check rules packaging/alerts.yml
	$(PROMTOOL) test rules packaging/alerts_test.yml
	PROMTOOL="$(PROMTOOL)" scripts/dist-check.sh metrics

# Debian's package is only unpacked: installing it would start a Prometheus server.
.deps/bin/promtool:
	mkdir -p .deps/bin .deps/prometheus
	cd .deps/prometheus && { apt-get download promtool 2>/dev/null || apt-get download prometheus; } || \
		{ echo "Install promtool, or on Debian run apt-get update first." >&2; exit 1; }
	dpkg-deb --extract .deps/prometheus/*.deb .deps/prometheus
	cp .deps/prometheus/usr/bin/promtool $@
	rm -rf .deps/prometheus

test-arm64: ## Test the pure-Go packages under qemu-user, and carry a ring between architectures
	GO="$(GO)" scripts/arm64.sh $(TESTFLAGS)
