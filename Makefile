PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime
READY := .venv/.ready
DRIVERS := $(wildcard drivers/*/pyproject.toml)

# Without cached bytecode, every command and test would compile Argus again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench dist

demo: $(RUNTIME)
	$(BIN)/argus-probe quickstart

test: $(READY)
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m tests.benchmarks $(ONLY)

dist:
	PYTHON=$(PYTHON) .ci/dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(RUNTIME): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# One call, so that pip takes the drivers' dependency on Argus from this checkout, not an index.
$(READY): pyproject.toml $(DRIVERS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]' $(addprefix -e ./,$(dir $(DRIVERS)))
	touch $@ $(RUNTIME)
