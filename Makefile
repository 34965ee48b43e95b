PYTHON ?= python3
BIN := .venv/bin
LOWEST := $(CURDIR)/.venv-lowest
TESTS ?= -n auto

.PHONY: demo dashboard test test-rabbitmq test-lowest lint bench

demo: .venv/demo.installed
	$(BIN)/enose demo

dashboard: .venv/demo.installed
	$(BIN)/enose demo --dashboard

test: .venv/dev.installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto

test-rabbitmq: .venv/dev.installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -m rabbitmq tests/e2e/test_any_broker.py

# The tests, with each dependency at the lowest version that pyproject.toml allows.
# Narrow them with TESTS, as in `make test-lowest TESTS=tests/edge`.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) .ci/lowest.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --requirement $(LOWEST)/pins.txt --editable .
	OPENBLAS_NUM_THREADS=1 NUMBA_CACHE_DIR=$(LOWEST)/numba $(LOWEST)/bin/pytest $(TESTS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
