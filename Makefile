PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
NODE_MODULES := examples/node/node_modules

.PHONY: setup demo test lint docs

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt -e . $(addprefix -e ,$(wildcard plugins/hmilkit-*))
	touch $@

# Without npm, the tests of the JavaScript client are skipped.
$(NODE_MODULES): examples/node/package-lock.json
	if command -v npm >/dev/null; then npm ci --prefix examples/node --ignore-scripts --no-audit --no-fund; fi

demo: setup
	$(BIN)/hmilkit demo

test: setup $(NODE_MODULES)
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build
