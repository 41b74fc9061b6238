PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint kernels docs dev

demo: .venv/.installed
	$(BIN)/hiergraph demo

# Two workers with one thread each: the tests' models are too small to use more.
test: dev
	$(MAKE) --no-print-directory --jobs 2 lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist worksteal -m "not programs"

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/mypy

# One training fills numba's cache while mypy runs. Otherwise each worker would compile for a minute.
kernels: dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet tests/models/test_contract.py -k "learns_every_task and hybrid"

docs: dev
	$(BIN)/mkdocs build --strict

dev: .venv/.installed-dev

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) torch
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	touch $@
