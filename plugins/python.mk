# The Python SDK and the plugin that is written with it.

WINDLASS ?= target/debug/windlass
PYTHON_PLUGIN := target/plugins/model-route-python.wasm
PYTHON_SDK := plugins/sdk-python
PYTHON_PLUGIN_SOURCES := $(wildcard plugins/model-route-python/*.py $(PYTHON_SDK)/*.py $(PYTHON_SDK)/windlass/*.py wit/*)
MYPY_WITH_SDK := MYPYPATH=$(PYTHON_SDK):target/python-bindings .tools/bin/mypy --strict --cache-dir target/mypy

.PHONY: lint-python-sdk test-python-sdk

# Packaging compiles CPython, which takes a debug build a minute. The cluster tests find the result in their cache.
$(PYTHON_PLUGIN): $(PYTHON_PLUGIN_SOURCES)
	@$(TOOLS) python
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(WINDLASS) build plugins/model-route-python -o $@ --cache-dir target/test-cache/windlass

test: test-python-sdk
test-python-sdk:
	PYTHONPATH=$(PYTHON_SDK) $(or $(PYTHON),python3) -B -m unittest discover --start-directory $(PYTHON_SDK)/tests

lint: lint-python-sdk
lint-python-sdk:
	@$(TOOLS) lint python
	rm -rf target/python-bindings
	.tools/bin/componentize-py --quiet --wit-path wit --world full-plugin bindings target/python-bindings
	$(MYPY_WITH_SDK) --follow-imports silent $(PYTHON_SDK)/windlass $(PYTHON_SDK)/windlass_entry.py $(PYTHON_SDK)/tests plugins/model-route-python/*.py
	$(MYPY_WITH_SDK) host/authoring/templates/python/plugin.py
	$(MYPY_WITH_SDK) --follow-imports silent tests/frozen/python/plugin.py
