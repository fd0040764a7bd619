# Checks of the network that are too slow, or need too much, for CI. See docs/reference/editions.md.

ZENOH_VERSIONS := 1.7.2 1.9.0 1.10.2
version_checks := $(ZENOH_VERSIONS:%=check-zenoh-%)

.PHONY: bench-network check-frozen-links check-zenoh-versions $(version_checks)

bench-network: bin/static/$(GOARCH)/slimhub ## Measure the single file's memory under large chunks, and its waits beside greedy links and dead consumers
	SLIMHUB_TEST_BIN=$(CURDIR)/$(STATIC_HUB) CGO_ENABLED=0 $(GO) test ./e2e -run '^$$' -bench Network -benchtime 5x

check-frozen-links: zenoh ## Wait out the real timeout for a peer that stops reading, on both engines
	$(GO) test -tags $(GO_TAGS),long -count=1 ./internal/zen/conformance -run Frozen

check-zenoh-versions: $(version_checks) ## Run each version of Python's Zenoh against the single file: as client, peer and router

$(version_checks): check-zenoh-%: .deps/zenoh-python-%/installed bin/static/$(GOARCH)/slimhub
	SLIMHUB_TEST_BIN=$(CURDIR)/$(STATIC_HUB) $(<D)/bin/python -m pytest -q interop/versions.py

.deps/zenoh-python-%/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check eclipse-zenoh==$* $$(grep '^pytest' interop/requirements.txt)
	touch $@
