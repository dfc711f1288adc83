# Each target makes the environment that it needs. Python 3.11 or later is the only prerequisite.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install -qq --disable-pip-version-check --constraint constraints.txt

# The tests start hundreds of processes. Without cached bytecode, each one compiles the whole project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test drills kills soak fuzz superset agents lake lint format bench constraints web web-check schemas screenshots
.PHONY: deployment receivers firefox test-setup clients engines dbt openmetadata

demo: $(VENV)/.core  ## A real PostgreSQL, the gateway and scripted agents. ARGS=--trino adds Trino.
	@$(BIN)/lineage-gateway demo $(ARGS)

# A file or folder that ARGS names is run whole.
ONLY = $(if $(filter tests%,$(ARGS)),,not drill)

test:  ## The tests, on real engines. ARGS goes to pytest. `make test ONLY=` adds the drills, as CI does.
	@$(MAKE) --no-print-directory --jobs=4 test-setup
	$(BIN)/pytest --numprocesses=3 --dist=loadfile --no-loadscope-reorder -m '$(ONLY)' $(ARGS)

drills:  ## The slowest tests: kills, outages and handovers under load, and random work that the engine judges.
	@$(MAKE) --no-print-directory test ONLY=drill

test-setup: engines dbt openmetadata

clients:
	@scripts/install-test-clients

engines: $(VENV)/.dev clients
	$(BIN)/python -m tests.support.engines --fetch

dbt: $(VENV)/.dev
	$(BIN)/python -m tests.support.environments dbt

openmetadata: $(VENV)/.dev
	$(BIN)/python -m tests.support.openmetadata

kills: $(VENV)/.dev  ## A thousand `kill -9` under load, with handovers, and then every record against the database.
	KILLS=$${KILLS:-1000} $(BIN)/pytest tests/live/test_kills.py --timeout=0 -rP --show-capture=stderr $(ARGS)

soak: $(VENV)/.dev  ## An hour of new questions and DDL. It fails unless memory and disk stay flat.
	$(BIN)/python -m tests.live.soak $(ARGS)

fuzz: $(VENV)/.dev  ## The lexer, both trackers, the text cache and the journal reader under atheris, three minutes each.
	@$(INSTALL) --editable '.[fuzz]'
	$(BIN)/python -m fuzz $(ARGS)

superset: engines  ## A chart of a real Apache Superset, through the gateway. Too slow for CI.
	$(BIN)/python -m tests.support.environments superset
	$(BIN)/pytest tests/live/superset/check_chart.py $(ARGS)

agents: engines  ## The examples on real LangChain, LlamaIndex and pydantic-ai, and Django. Too large for CI.
	$(BIN)/python -m tests.support.environments agents
	$(BIN)/pytest tests/agents/check_frameworks.py $(ARGS)

deployment: $(VENV)/.dev clients  ## The files in config/, judged by a real Kubernetes API server, promtool and HAProxy.
	$(BIN)/pytest tests/config/check_validators.py $(ARGS)

lake: engines  ## Iceberg and Hive on a real Trino, with real dbt-trino and a handover. Too slow for CI.
	$(BIN)/python -m tests.support.environments dbt-trino
	$(BIN)/pytest tests/live/lake/check_*.py $(ARGS)

receivers: engines  ## Real OTLP collectors and a real Prometheus, with a real gateway; OpenLineage's and DataHub's models.
	@$(INSTALL) opentelemetry-exporter-otlp-proto-grpc
	$(BIN)/python -m tests.support.programs
	$(BIN)/python -m tests.support.environments lineage-models
	$(BIN)/pytest tests/live/receivers/check_*.py $(ARGS)

firefox: engines  ## The web page's main paths in Firefox.
	@$(INSTALL) --editable '.[firefox]'
	$(BIN)/pytest tests/web/check_firefox.py $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --python-version 3.10 --package lineage_client

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: engines  ## Every comparison of docs/performance.md.
	$(BIN)/python -m benchmarks $(ARGS)

web: web/node_modules  ## Build the web page into gateway/api/static. Only this and web-check need Node, 20 or later.
	cd web && npm run --silent format && npm run --silent build

web-check: web/node_modules  ## Types, formatting, and that the committed build matches its source.
	cd web && npm run --silent check

schemas: $(VENV)/.dev  ## Write the page's types again, after a change to the classes of a record.
	$(BIN)/python scripts/page_types.py

screenshots: $(VENV)/.dev  ## Retake docs/images from the demo.
	$(BIN)/python scripts/screenshots.py

web/node_modules: web/package-lock.json
	cd web && npm ci --ignore-scripts
	@touch $@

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
