# Other Zenoh programs against the built hub: the Python examples, with their linters, and zenohd.

PYTHON ?= python3
VENV := .deps/venv

.PHONY: interop lint-python interop-zenohd check-slow-links

# SLIMHUB_TEST_BIN names one program to test, in place of both editions.
INTEROP_HUBS = $(or $(SLIMHUB_TEST_BIN),bin/slimhub $(STATIC_HUB))

interop: $(INTEROP_HUBS) bin/slimrelay $(VENV)/installed ## Test the Python examples against both editions
	for hub in $(abspath $(INTEROP_HUBS)); do SLIMHUB_TEST_BIN=$$hub $(VENV)/bin/python -m pytest -q interop || exit; done

lint-python: $(VENV)/installed ## Run ruff on all Python, and mypy on the examples
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check examples/python/*.py interop
	$(VENV)/bin/mypy

$(VENV)/installed: interop/requirements.txt examples/python/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r interop/requirements.txt
	touch $@

ZENOHD_VERSION := 1.10.2
ZENOHD := .deps/zenohd-$(ZENOHD_VERSION)/bin/zenohd

interop-zenohd: $(ZENOHD) $(STATIC_HUB) ## Build the real zenohd, and run the fleet guide through it with a restart in mid-transfer
	SLIMHUB_TEST_ZENOHD=$(abspath $(ZENOHD)) SLIMHUB_TEST_BIN=$(abspath $(STATIC_HUB)) CGO_ENABLED=0 \
		$(GO) test -tags $(GO_TAGS),long -count=1 -v ./e2e -run '^TestZenohd'

check-slow-links: $(ZENOHD) $(STATIC_HUB) ## Run an edge node over slow, dark and metered links, behind our router and zenohd; needs root
	SLIMHUB_TEST_ZENOHD=$(abspath $(ZENOHD)) SLIMHUB_TEST_BIN=$(abspath $(STATIC_HUB)) CGO_ENABLED=0 \
		$(GO) test -tags $(GO_TAGS),long -count=1 -parallel 16 -v ./e2e -run '^TestKernel'

# A build without optimisation takes 4 minutes, and is fast enough for a test.
$(ZENOHD):
	@command -v cargo >/dev/null || { echo "zenohd is built with Rust's cargo, which is missing: see https://rustup.rs" >&2; exit 1; }
	CARGO_PROFILE_DEV_DEBUG=0 cargo install zenohd --version $(ZENOHD_VERSION) --locked --debug --root $(@:/bin/zenohd=) \
		--no-default-features --features zenoh/transport_tcp,zenoh/transport_tls
