PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock

.PHONY: demo install test lint docs wheel-check bench lock

demo: $(VENV)/.installed
	$(BIN)/python -m fairicl experiment=demo $(ARGS)

install: $(VENV)/.installed

# The files keep their order, so the slow command tests start first and no worker ends alone.
test: $(VENV)/.dev
	@$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning fails the build: a broken link or anchor, say, or a page that is not in the navigation.
docs: $(VENV)/.dev
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site --doctree-dir build/doctrees \
		--fresh-env . build/site
	@echo "The manual is in build/site/index.html."

wheel-check: $(VENV)/.dev
	$(BIN)/python -m tests.installed

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(BENCH)

# Needs uv. The CUDA packages are left to torch, whose builds differ in them.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock
	grep -vE '^(nvidia-|cuda-|triton)' requirements.lock > requirements.tmp
	mv requirements.tmp requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info[:2] <= (3, 13) or sys.exit("fairicl needs Python 3.11 to 3.13. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing into $(VENV); the first time takes a few minutes."
	$(INSTALL) --editable '.[local]'
	@$(BIN)/python -m compileall -q src
	@touch $@

$(VENV)/.dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[local,cluster,dev,docs]'
	@$(BIN)/python -m compileall -q src
	@touch $@ $(VENV)/.installed
