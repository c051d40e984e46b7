PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --no-compile
INSTALL := $(BIN)/python $(PIP) --constraint constraints.txt --editable
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 -rs --quiet
# Modules are compiled when first imported, which is far quicker than compiling them all.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint wheel-check benchmarks studies docs docs-refresh

demo: .venv/.core
	$(BIN)/truescore demo --html demo.html

test: .venv/.dev
	$(BIN)/python $(PYTEST)

# ONLY may name some folders of tests.
test-lowest: .venv-lowest/.test
	.venv-lowest/bin/python $(PYTEST) -m "not slow and not needs_pinned_scikit_learn" $(ONLY)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo, from a built wheel in a clean environment outside the checkout.
wheel-check:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch/env"; \
	"$$scratch/env/bin/pip" wheel --quiet --no-deps --wheel-dir "$$scratch" .; \
	"$$scratch/env/bin/pip" install --quiet --no-compile --constraint constraints.txt "$$scratch"/*.whl; \
	cd "$$scratch"; env/bin/truescore demo --html demo.html > demo.txt; \
	grep "is better than" demo.txt; grep -q "<svg" demo.html

benchmarks: .venv/.bench
	$(BIN)/python benchmarks/evaluation.py
	$(BIN)/python benchmarks/inputs.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/command.py
	$(BIN)/python benchmarks/large.py
	$(BIN)/python benchmarks/fitting.py
	$(BIN)/python benchmarks/kinds.py
	$(BIN)/python benchmarks/racing.py
	$(BIN)/python benchmarks/prediction_intervals.py
	$(BIN)/python benchmarks/monitoring.py
	$(BIN)/python benchmarks/clinical.py
	$(BIN)/python benchmarks/runs.py
	$(BIN)/python benchmarks/ranks.py
	$(BIN)/python benchmarks/survival.py
	$(BIN)/python benchmarks/weak_spots.py

studies: .venv/.studies
	$(BIN)/python studies/intervals.py
	$(BIN)/python studies/decisions.py
	$(BIN)/python studies/fitting.py
	$(BIN)/python studies/real.py
	$(BIN)/python studies/panels.py
	$(BIN)/python studies/shipping.py
	$(BIN)/python studies/all_rows.py
	$(BIN)/python studies/new_rows.py
	$(BIN)/python studies/prediction_intervals.py
	$(BIN)/python studies/monitoring.py
	$(BIN)/python studies/planning.py
	$(BIN)/python studies/kinds.py
	$(BIN)/python studies/leaks.py
	$(BIN)/python studies/human_labels.py
	$(BIN)/python studies/decision_curves.py
	$(BIN)/python studies/backtests.py
	$(BIN)/python studies/across.py
	$(BIN)/python studies/judges.py
	$(BIN)/python studies/ranks.py
	$(BIN)/python studies/clinical.py
	$(BIN)/python studies/survival.py
	$(BIN)/python studies/runs.py
	$(BIN)/python studies/survival_fitting.py
	$(BIN)/python studies/weak_spots.py

# The manual as a site, in build/manual. Any warning is an error.
docs: .venv/.docs
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet --doctree-dir build/doctrees docs build/manual

# Rewrites the manual's generated pages, outputs and pictures. ONLY may name some pages.
docs-refresh: .venv/.dev
	$(BIN)/python docs/tools/refresh.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv-lowest/.test: pyproject.toml constraints-lowest.txt
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/python $(PIP) --constraint constraints-lowest.txt --editable ".[test]"
	touch $@

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
