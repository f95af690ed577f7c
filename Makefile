PYTHON ?= python3
BIN := .venv/bin
OLDEST := build/oldest

.PHONY: demo install test benchmarks lint docs snippets wheel oldest pretrained

demo: $(BIN)/windml
	$(BIN)/windml demo -o demo

$(BIN)/windml: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable ".[dev]"
	touch $@

test: install
	$(BIN)/python -m pytest

benchmarks: install
	$(BIN)/python -m pytest -m benchmark --dist load tests/test_benchmarks.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/sphinx-build --fail-on-warning --keep-going --quiet docs docs/_build

snippets: install
	$(BIN)/python docs/run_snippets.py >/dev/null

wheel: install
	.ci/check_wheel

oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable .
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) "pytest>=9" pytest-xdist hypothesis openpyxl
	$(OLDEST)/bin/python -m pytest tests/stored_models tests/datasets windml/metrics \
		tests/faults/test_read.py tests/clutter/test_read.py tests/clutter/test_turbines.py \
		tests/vision/test_export.py tests/core/test_training.py

pretrained: install
	$(BIN)/python -m benchmarks.clutter_folds
	$(BIN)/python -m pip install --quiet --editable ".[rebuild]"
	$(BIN)/python -m benchmarks.blades.rebuild
	$(BIN)/python -m benchmarks.marks
	$(BIN)/python -m benchmarks.ice_finder
