PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test faults lint bench docs

demo: $(VENV)/has-dprep
	$(BIN)/dprep run jobs/weather.yaml --overwrite
	@echo
	$(BIN)/dprep show jobs/out/weather.dprep

test: $(VENV)/has-test
	$(BIN)/pytest -q -n 2

faults: $(VENV)/has-test
	DPREP_FAULT_MOMENTS=20 $(BIN)/pytest -q tests/test_faults.py

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: $(VENV)/has-bench
	$(BIN)/python -m compileall -q dprep
	$(BIN)/python benchmarks/run.py $(BENCH)

docs: $(VENV)/has-test
	$(BIN)/dprep steps --markdown > docs/reference.md
	$(BIN)/python -m dprep.stub
	$(BIN)/ruff format --quiet dprep/__init__.pyi

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "dprep needs Python 3.15 or later: make PYTHON=python3.15")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-dprep: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
