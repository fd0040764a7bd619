# Archives, installation, and the checks on what is shipped. See docs/guides/install.md.

PREFIX ?= /usr/local
PROMTOOL ?= $(or $(shell command -v promtool),.deps/bin/promtool)

export SMALL_FLAGS
dist = GO="$(GO)" GO_TAGS="$(GO_TAGS)" VERSION="$(VERSION)" ZENOH_DIR="$(zenoh_dir)" scripts/dist.sh
dist_programs := slimhub slimcollect slimrelay
dist_stages := $(dist_programs:%=stage-%)
dist_archives := $(dist_programs:%=dist-%)
dist_installs := $(dist_programs:%=install-%)
static_stages := $(static_targets:%=stage-%)
static_archives := $(static_targets:%=dist-%)
static_packages := $(STATIC_ARCHES:%=deb-%)
deb = VERSION="$(VERSION)" packaging/deb/build.sh

.PHONY: dist dist-static install install-static size-check check-archive check-install check-unit check-monitoring check-links
.PHONY: sysroot $(dist_stages) $(dist_archives) $(dist_installs) $(static_stages) $(static_archives) $(static_packages)

dist: $(dist_archives) dist-static ## Pack an archive for each program into dist/, and the static ones into dist/static/

dist-static: $(STATIC_ARCHES:%=dist-static-%) $(static_packages) ## Pack only the static programs, as archives and Debian packages, which needs no C

install: $(dist_installs) ## Install the three programs, the unit and the settings (PREFIX, DESTDIR)

install-static: 64-bit stage-static-$(GOARCH) ## The same with the static programs, which needs no C
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" dist/static/$(GOARCH)/install.sh

sysroot:
	@$(dist) sysroot

stage-slimhub stage-slimrelay: zenoh sysroot
stage-slimcollect: 64-bit static-$(GOARCH)
$(dist_stages): stage-%:
	$(dist) stage $*

$(static_stages): stage-static-%: static-%
	$(dist) stage static/$*

$(dist_archives): dist-%: stage-%
	$(dist) pack $*

$(static_archives): dist-static-%: stage-static-%
	$(dist) pack static/$*

$(static_packages): deb-%: stage-static-%
	$(deb) pack $*

$(dist_installs): install-%: stage-%
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" dist/$*/install.sh

check-links: ## Fail on a dead link in the manual; each archive's is checked as it is made
	CGO_ENABLED=0 $(GO) run ./scripts/links .

size-check: dist-slimhub ## Fail unless the full slimhub is under 8 MiB and its archive under 8 MB
	$(dist) size slimhub

check-archive: dist-slimhub dist-static-$(GOARCH) ## Relay files with each edition's archive, unpacked elsewhere
	scripts/dist-check.sh archive "$$($(dist) name slimhub)"
	scripts/dist-check.sh archive "$$($(dist) name static/$(GOARCH))"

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
