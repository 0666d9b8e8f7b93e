# Needs only Python 3.11 or later, Git and make. Everything is installed inside this folder.
PYTHON ?= python3
BIN := .venv/bin
export UV_PYTHON_DOWNLOADS := never

.PHONY: demo quick test lint

demo: .venv/installed
	$(BIN)/python examples/demo.py

quick: .venv/dev-installed
	$(BIN)/pytest -n auto --dist worksteal -q -m "not slow"

test: lint .tools/installed
	scripts/install-bubblewrap
	scripts/install-actionlint
	scripts/install-postgres
	scripts/install-conda-managers
	$(BIN)/pytest -n auto --dist worksteal -q

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

.venv/installed: pyproject.toml
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install -q uv; }
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -e .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode --group dev
	touch $@

# The managers that the tests drive, each in an environment of its own.
.tools/installed: Makefile | .venv/installed
	for manager in hatch poetry "pdm[locked]" pipenv; do \
	  UV_TOOL_DIR=.tools UV_TOOL_BIN_DIR=$(CURDIR)/.tools/bin $(BIN)/uv tool install -q --force \
	    --compile-bytecode --python $(BIN)/python "$$manager" || exit; \
	done
	touch $@
