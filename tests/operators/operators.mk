# Three public Go operators as plugins. Their source is not in this repository, so CI does not run this.

OPERATOR_TESTS = WINDLASS='$(WINDLASS)' PYTHONPATH=tests/frozen $(or $(PYTHON),python3) tests/operators/main.py

.PHONY: test-operators check-operators-arguments lint-operators

test-operators: check-operators-arguments $(if $(filter file,$(origin WINDLASS)),debug) ## Run the Go operators in OPERATORS=FOLDER as plugins; ONLY="PART..." picks some
	@$(TOOLS) go control-plane registry
	@$(OPERATOR_TESTS) '$(OPERATORS)' $(ONLY)

# Before the host's build, which takes minutes.
check-operators-arguments:
	@$(OPERATOR_TESTS) --check-arguments '$(OPERATORS)' $(ONLY)

# `lint` itself runs ruff on every Python file.
lint: lint-operators
lint-operators:
	@$(TOOLS) go lint
	MYPYPATH=tests/frozen .tools/bin/mypy --strict --cache-dir target/mypy tests/operators
	! "$$(go env GOROOT)/bin/gofmt" -d tests/operators/overlays 2>&1 | grep .
