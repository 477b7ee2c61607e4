PYTHON ?= python3
BIN = .venv/bin
# Many tests start hpctui as a process, which would compile all its source each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench screenshot

demo: .venv/.installed
	$(BIN)/hpctui demo

# The tests on a cluster wait for it much of the time, so it takes this many workers to fill two cores.
test: .venv/.dev
	tests/testbed/around $(BIN)/pytest -n 11 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

screenshot: .venv/.dev
	$(BIN)/python -m tests.screenshot docs/dashboard.svg

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed

.venv/.bench: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[bench]'
	touch $@ .venv/.installed
