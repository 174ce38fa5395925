PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-long lint bench

demo: .venv/.runtime
	$(BIN)/svmkit compare breast_cancer --scale standard

test: .venv/.dev
	$(BIN)/pytest -n 2 -m "not slow"

test-long: .venv/.dev
	$(BIN)/pytest -n 2 -m "hypothesis or slow" --hypothesis-profile long

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
