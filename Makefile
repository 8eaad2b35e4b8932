PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint

demo: .venv/ready
	$(BIN)/honeflow train --config data/honeflow.yaml --budget 30
	$(BIN)/honeflow predict churn data/new_customers.csv --out predictions.csv

test: .venv/ready
	$(BIN)/pytest

test-all: .venv/ready
	$(BIN)/pytest -m ""

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	@# import-linter needs the package laid out as it is installed.
	rm -rf build/lint && mkdir -p build/lint && cp -R honeflow build/lint && cp -R cli flows tasks build/lint/honeflow
	cd build/lint && ../../$(BIN)/lint-imports ../../pyproject.toml

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
