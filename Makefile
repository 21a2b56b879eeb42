PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INTERPRETED := $(CURDIR)/build/interpreted
PYTEST := $(BIN)/python -m pytest -q -n auto

.PHONY: install compile test test-compiled test-interpreted lint

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	REPERF_MINIMAL=1 $(BIN)/pip install -q -e '.[dev]'
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@

compile: install
	$(BIN)/python setup.py -q build_ext --inplace

test: test-compiled test-interpreted

test-compiled: compile
	$(PYTEST)

# The same source without its compiled modules, on our stand-in for `cython`.
test-interpreted: install
	rm -rf $(INTERPRETED) && mkdir -p $(INTERPRETED) && cp -r src/reperf $(INTERPRETED)
	find $(INTERPRETED) -name '*.so' -delete
	PYTHONPATH=$(INTERPRETED):$(INTERPRETED)/reperf/standin $(PYTEST) -m 'not heavy'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
