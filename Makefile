PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST ?= .venv-lowest
EXTRAS := models,train,capabilities,providers,ray,dev
LOCKED := pyproject.toml requirements.lock

# Without bytecode, every process would compile what it imports again.
unexport PYTHONDONTWRITEBYTECODE

# uv installs in seconds what takes pip minutes.
# It does not read pip's settings, so a local folder of wheels is passed on.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python \
	--constraint requirements.lock $(addprefix --find-links ,$(PIP_FIND_LINKS))

.PHONY: run install test lint pytest test-lowest bench docs lock

run: $(VENV)/.base
	@$(BIN)/harm-assets run
	@$(BIN)/harm-assets scan sample

install: $(VENV)/.extras

test: lint pytest

# In path order the slow end-to-end files come early, so the workers finish together.
# Three keep two cores busy, since tests wait for browsers, servers and locks.
pytest: $(VENV)/.extras
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

# The fast tests at the lowest declared versions, in an environment of its own.
# KEEP=torch==2.13.0+cpu takes that release from PIP_FIND_LINKS, and spares the gigabytes of CUDA that come with the floor.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
		$(addprefix --find-links ,$(PIP_FIND_LINKS)) --editable '.[$(EXTRAS)]' $(KEEP)
	$(LOWEST)/bin/pytest $(ARGS)

lint: $(VENV)/.extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: $(VENV)/.extras
	$(BIN)/python -m benchmarks $(ARGS)

docs: $(VENV)/.base
	$(BIN)/python docs/generate.py

# Add ARGS=--upgrade to move to newer releases. `gpu` is locked too, since vLLM holds torch and numpy to a release.
lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate \
		$(addprefix --extra ,gpu $(shell echo $(EXTRAS) | tr , ' ')) --output-file requirements.lock $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "harm-assets needs Python 3.11 to 3.14: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'uv>=0.8'

$(VENV)/.base: $(LOCKED) | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	@touch $@

$(VENV)/.extras: $(LOCKED) | $(BIN)/uv
	$(INSTALL) --editable '.[$(EXTRAS)]'
	@touch $@ $(VENV)/.base
