# Each target makes the environment that it needs. Python 3.11 or later is the only prerequisite.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install -qq --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint format bench constraints

demo: $(VENV)/.core  ## A real PostgreSQL, the gateway and scripted agents. ARGS=--trino adds Trino.
	@$(BIN)/lineage-gateway demo $(ARGS)

test: $(VENV)/.dev  ## Every test, on real engines. ARGS goes to pytest.
	@scripts/install-test-clients
	$(BIN)/python -m tests.support.engines --fetch
	$(BIN)/python -m tests.support.environments dbt
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: $(VENV)/.dev  ## Every comparison of docs/performance.md.
	@scripts/install-test-clients
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(VENV)/.dev  ## Pin the versions that are installed.
	{ echo '# The versions that CI runs. `make constraints` writes this file.'; \
	  $(BIN)/python -m pip freeze --exclude-editable; } > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing lineage-gateway into $(VENV) ..."
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing lineage-gateway and its development tools into $(VENV) ..."
	@$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.core
