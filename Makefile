PYTHON ?= python3
BIN := .venv/bin
# uv is quicker where it is installed. Bytecode halves Dagster's start.
INSTALL := $(if $(shell command -v uv),uv pip install --quiet --compile-bytecode --python .venv,$(BIN)/pip install --quiet)

.PHONY: demo test test-promises test-slow lint bench

demo: .venv/marq
	$(BIN)/marq demo demo

test: .venv/tools
	$(BIN)/pytest --numprocesses auto --dist worksteal

test-promises: .venv/tools
	$(BIN)/pytest --numprocesses auto --dist worksteal -m promise

test-slow: .venv/tools
	$(BIN)/pytest -m slow

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/tools
	$(BIN)/python -m benchmarks $(BENCH)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/marq: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --constraint constraints.txt --editable .
	touch $@

.venv/tools: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --constraint constraints.txt --editable '.[dev,cluster]'
	touch $@ .venv/marq
