PYTHON ?= python3
BIN := .venv/bin
FLOORS := .venv-floors
NEWEST := .venv-newest
# Unlike pip, uv leaves no bytecode, and each Python that a test starts would compile the libraries.
export UV_COMPILE_BYTECODE := 1
INSTALL_FLOORS := $(FLOORS)/bin/uv pip install --quiet --python $(FLOORS)
TEST_TOOLS := uv hypothesis pytest pytest-xdist liblinear-official libsvm-official skops
BUILD_REQUIRES := import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")
# Many tests start a Python, which under PYTHONDONTWRITEBYTECODE would compile svmkit anew. The
# linked folders are named because compileall follows no links.
COMPILE := -m compileall -q svmkit backends benchmarks formulations
# Each worker starts on its own half, so few files set up their fixtures or compile loops twice.
WORKERS := -n 2 --dist worksteal
# cvxpy 1.9.0 finds the shape of a sum by adding up uninitialised memory, which may hold a NaN.
OLD_CVXPY := -W "ignore:invalid value encountered in reduce" -W "ignore:overflow encountered in reduce"

.PHONY: demo test test-long test-floors test-newest lint docs bench

demo: .venv/.runtime
	$(BIN)/svmkit compare breast_cancer --scale standard

test: .venv/.dev
	$(BIN)/python $(COMPILE)
	$(BIN)/pytest $(WORKERS) -m "not slow"

test-long: .venv/.dev
	$(BIN)/python $(COMPILE)
	$(BIN)/pytest $(WORKERS) -m "hypothesis or slow" --hypothesis-profile long

# The lowest versions that pyproject.toml allows, for building too. The test tools are the newest.
test-floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/python -m pip install --quiet $(TEST_TOOLS)
	$(FLOORS)/bin/python -c '$(BUILD_REQUIRES)' | $(INSTALL_FLOORS) --resolution lowest-direct \
		--upgrade --requirements - --requirements pyproject.toml --extra bench --extra solvers
	$(INSTALL_FLOORS) --no-deps --no-build-isolation --editable .
	$(FLOORS)/bin/svmkit --help
	$(FLOORS)/bin/python $(COMPILE)
	$(FLOORS)/bin/pytest $(WORKERS) -m "not slow" $(OLD_CVXPY)

# The newest versions for the interpreter PYTHON. The environment is made anew, to get today's.
test-newest:
	$(PYTHON) -m venv --clear $(NEWEST)
	$(NEWEST)/bin/python -m pip install --quiet $(TEST_TOOLS)
	$(NEWEST)/bin/uv pip install --quiet --python $(NEWEST) --upgrade --editable ".[bench,solvers]"
	$(NEWEST)/bin/svmkit --help
	$(NEWEST)/bin/python $(COMPILE)
	$(NEWEST)/bin/pytest $(WORKERS) -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Ruff must be on the PATH to lay out the signatures.
docs: .venv/.docs
	PATH="$(CURDIR)/$(BIN):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build --strict

bench: .venv/.bench
	$(BIN)/svmkit bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.docs .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
