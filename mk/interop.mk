# The Python examples: their tests against the built hub, and their linters.

PYTHON ?= python3
VENV := .deps/venv

.PHONY: interop lint-python

interop: bin/slimhub $(VENV)/installed ## Test the Python examples against the built hub
	$(VENV)/bin/python -m pytest -q interop

lint-python: $(VENV)/installed ## Run ruff on all Python, and mypy on the examples
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check examples/python/*.py interop
	$(VENV)/bin/mypy

$(VENV)/installed: interop/requirements.txt examples/python/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r interop/requirements.txt
	touch $@
