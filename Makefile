PYTHON ?= python3
COMPILE := --compile-bytecode
BIN := .venv/bin

export GX_ANALYTICS_ENABLED := false
export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: demo test quick lint install

# REPO reaches the script through the environment, unexpanded, so that any path or URL stays text.
demo: export DEMO_REPO = $(value REPO)
demo: .venv/installed
	@$(BIN)/python -m demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder

quick: .venv/installed-dev
	$(BIN)/pytest -n auto -m "not slow"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/cache_versions.py
	$(BIN)/python .ci/lint.py

install: .venv/installed

unexport REPO

# uv installs in a fifth of pip's time, but does not read pip's index settings; pip is the fallback.
install-with = $(BIN)/uv pip install --quiet --python $(BIN)/python $(COMPILE) -e '$(1)' \
	|| $(BIN)/python -m pip install --quiet -e '$(1)'

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fixmine needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(call install-with,.)
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(call install-with,.[dev])
	@touch $@ .venv/installed
