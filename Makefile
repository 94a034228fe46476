# Every target makes its own virtual environment first, so any of them can be the first command.
PYTHON ?= $(if $(shell command -v python3.15),python3.15,python3)
VENV ?= .venv
BIN := $(VENV)/bin
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: demo test lint agents chaos bench screenshots clean

demo: $(VENV)/.run
	$(BIN)/h5i-tui demo

test: $(VENV)/.test
	@$(BIN)/python -m compileall -q h5i_tui  # Hundreds of processes load it, and may not cache it.
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest -q -n auto

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# The pinned Claude Code, Codex and ACP programs that tests run against a scripted model.
agents:
	sh tests/support/install-agents.sh

# Kill the worker at every event of an ensemble, and at 200 seeded moments.
chaos: $(VENV)/.test
	CHAOS=full $(BIN)/pytest -q -n auto tests/engine/test_kill.py

bench: $(VENV)/.test
	$(BIN)/pip install -q -e '.[bench]'
	$(BIN)/python -m compileall -q h5i_tui  # As an installed package is.
	$(BIN)/python -m tests.benchmarks $(ONLY)

screenshots: $(VENV)/.test
	$(BIN)/python -m tests.screenshots

clean:
	rm -rf $(VENV) .agents

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Python 3.15 or later is needed. Install it, or name it: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/.run: pyproject.toml | $(BIN)/python
	@echo "Installing h5i-tui into $(VENV) ..."
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/python
	@echo "Installing h5i-tui and its test tools into $(VENV) ..."
	$(BIN)/pip install -q -e '.[test,lint]'
	@touch $@ $(VENV)/.run
