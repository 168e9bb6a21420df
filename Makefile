PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench docs

demo: $(VENV)/has-dprep
	$(BIN)/dprep run jobs/weather.yaml --overwrite
	@echo
	$(BIN)/dprep show jobs/out/weather.dprep

test: $(VENV)/has-test
	$(BIN)/pytest -q -n 2

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m compileall -q dprep
	$(BIN)/python benchmarks/run.py $(BENCH)

docs: $(VENV)/has-dprep
	$(BIN)/dprep steps --markdown > docs/reference.md

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dprep needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-dprep: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
