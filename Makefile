PYTHON ?= python3
BIN := .venv/bin
TESTS := -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder
# Pins each dependency in pyproject.toml to its lower bound.
OLDEST := sed -nE 's/^ +"([A-Za-z0-9_-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml

.PHONY: run lint quick test test-newest test-oldest pin

run: .venv/installed
	$(BIN)/avcap run

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

quick: lint
	$(BIN)/python $(TESTS) -m "not slow"

test: lint
	$(BIN)/python $(TESTS)

test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/pip install --editable ".[dev]"
	.venv-newest/bin/python $(TESTS)

test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/pip install --editable ".[dev]" $$($(OLDEST))
	.venv-oldest/bin/python $(TESTS)

# Use Python 3.11, whose newest packages also run on later Pythons.
pin: test-newest
	echo '# The versions that the tests last passed with. `make pin` writes this file.' > constraints.txt
	.venv-newest/bin/pip list --format freeze --exclude avcap --exclude pip | sed 's/+.*//' >> constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
