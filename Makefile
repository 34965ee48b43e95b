PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/demo.installed
	$(BIN)/enose demo

test: .venv/dev.installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto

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
