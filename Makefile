# Each target does its own set-up, in .venv. It needs Python 3.11 or later: `make test PYTHON=python3.13` picks one.
PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin

.PHONY: demo test lint switch-off bench frameworks picture pins
.PRECIOUS: .venv/.has-%

demo: .venv/.has-openai
	$(BIN)/harness run scenarios

test: .venv/.has-$(EXTRAS)
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

lint: .venv/.has-$(EXTRAS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ROWS="scripted-3 replay-3"` picks rows. Without npm, aimock is skipped.
bench: .venv/.has-bench
	-npm install --prefix benchmarks --no-package-lock --silent
	$(BIN)/python -m benchmarks $(ROWS)

# Installs each framework under .venv-frameworks, runs it, and writes the table in docs/frameworks.md.
# `make frameworks ROWS=crewai` only prints that row.
frameworks: .venv/.has-bench
	$(BIN)/python -m benchmarks.frameworks $(ROWS)

# Makes the README's picture again. It needs chromium.
picture: .venv/.has-$(EXTRAS)
	$(BIN)/python docs/picture.py

# `make switch-off ONLY=invariant` picks the checks whose names start so.
switch-off: .venv/.has-$(EXTRAS)
	$(BIN)/python .ci/switch_off.py '$(ONLY)'

pins:
	$(PYTHON) -m venv --clear .venv-pins
	.venv-pins/bin/pip install --quiet --editable '.[dev,frameworks,bench]'
	sed -i.old '2,$$d' constraints.txt && rm constraints.txt.old
	.venv-pins/bin/pip freeze --exclude-editable >> constraints.txt
	rm -r .venv-pins

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later. Set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[$*]'
	@touch $@
