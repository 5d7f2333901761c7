# Every target installs the tools that it needs into .tools. `make help` lists the targets.

CARGO ?= cargo
# Cluster tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS ?= 6
TOOLS := scripts/install-tools
PYTHON_FILES = $(shell find . -name '*.py' -not -path './.*' -not -path '*/target/*' -not -path './tests/frozen/[0-9]*')

unexport CARGO
export PATH := $(PATH):$(CURDIR)/.tools/bin

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help tools debug build plugins test lint demo

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 16

tools: ## Install every tool now
	$(TOOLS) all

debug: ## Build target/debug/windlass
	$(CARGO) build --workspace --bins

build: ## Build target/release/windlass and target/plugins/NAME.wasm
	@$(TOOLS) wasm
	$(CARGO) build --release --workspace --bin windlass
	PLUGIN_PROFILE=shipped-plugin scripts/build-plugins target/release/windlass
	@$(MAKE) -s $(PYTHON_PLUGIN) WINDLASS=target/release/windlass

plugins: debug ## Build target/plugins/NAME.wasm; ONLY="NAME..." picks some
	@$(TOOLS) wasm
	scripts/build-plugins target/debug/windlass $(ONLY)
	@$(if $(ONLY),,$(MAKE) -s $(PYTHON_PLUGIN))

# The run goes on after a failure, so each one's message is repeated at the end.
test: plugins ## Run the tests; ONLY_TESTS=WORD picks some by name
	@$(TOOLS) control-plane registry deploy python
	bash -o pipefail -c '"$$@" 2>&1 | tee target/test.log' - \
		$(CARGO) test --workspace --no-fail-fast -- --test-threads $(TEST_THREADS) $(ONLY_TESTS) \
		|| { grep -a -A 8 '^thread .* panicked at' target/test.log; exit 1; }

lint: ## Check formatting, lints, Python types, dependencies and the workflow
	@$(TOOLS) lint
	cargo fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- --deny warnings
	.tools/bin/ruff format --check $(PYTHON_FILES)
	.tools/bin/ruff check $(PYTHON_FILES)
	.tools/bin/mypy --strict --cache-dir target/mypy scripts deploy tests/frozen/*.py
	.tools/bin/cargo-deny --locked check --hide-inclusion-graph licenses bans sources
	.tools/bin/actionlint .github/workflows/*.yaml

demo: debug ## Run the five plugins on a throwaway control plane, and stop a bad rollout
	@$(TOOLS) wasm control-plane registry
	scripts/build-plugins target/debug/windlass hello kea-api passthrough-model stack terdut-server model-route
	@$(or $(PYTHON),python3) -u scripts/demo.py

include plugins/python.mk
include plugins/go.mk

.PHONY: plugin-crds
plugin-crds: plugins ## Regenerate crds/NAME.yaml from the plugins' types
	for name in kea-api model-route passthrough-model stack terdut-server; do \
		target/debug/windlass install target/plugins/$$name.wasm --crds-only >crds/$$name.yaml || exit; done

.PHONY: host-crd
host-crd: ## Regenerate the ControllerPlugin CRD from the host's types, and the manifests that hold it
	WINDLASS_UPDATE_CRD=1 $(CARGO) test --workspace --test generated_crd
	$(MAKE) manifests

include deploy/deploy.mk
include tests/bench/bench.mk
include tests/operators/operators.mk
include tests/versions.mk

DIST_BINARY ?= target/release/windlass
DIST_PROFILE ?= shipped-plugin
DIST_PLUGINS := database hello kea-api model-route passthrough-model record stack terdut-server vault-secret
.PHONY: dist check-dist freeze

dist: ## Pack a release archive in target/dist; DIST_BINARY=FILE skips the host's build
	@$(TOOLS) wasm helm
ifeq ($(DIST_BINARY),target/release/windlass)
	$(CARGO) build --locked --release --workspace --bin windlass
endif
	PLUGIN_PROFILE=$(DIST_PROFILE) scripts/build-plugins '$(abspath $(DIST_BINARY))' $(DIST_PLUGINS)
	scripts/dist '$(DIST_BINARY)' $(DIST_PLUGINS)

check-dist: dist ## Try the archive and `cargo install --git` outside the checkout; DIST_CHECKS picks from archive, project and install
	@$(TOOLS) control-plane registry
	tests/dist/check target/dist/windlass-$(VERSION)-$$(rustc -vV | sed -n 's/^host: //p').tar.gz $(DIST_CHECKS)

freeze: go-plugins ## Record a new release in tests/frozen, which later hosts are tested on
	@$(TOOLS) wasm control-plane registry python
	scripts/build-plugins target/debug/windlass hello
	$(or $(PYTHON),python3) tests/frozen/freeze.py

.PHONY: fuzz
fuzz: ## Fuzz each parser for FUZZ_SECONDS (60); needs a C++ compiler
	tests/fuzz/run

.PHONY: test-sigstore
test-sigstore: ## Verify sigstore-conformance's bundles; SIGSTORE_CONFORMANCE=DIR is its test/assets/bundle-verify
	SIGSTORE_CONFORMANCE=$(abspath $(SIGSTORE_CONFORMANCE)) $(CARGO) test --workspace --lib -- --ignored --nocapture sigstore_conformance

.PHONY: test-large
test-large: ## Migrate 1,000 objects, reload 20 times under 200 parents, and crash at every point of a record's life
	WINDLASS_TEST_LARGE=1 $(MAKE) test ONLY_TESTS=large_numbers

SOAK_MINUTES ?= 30
.PHONY: soak
soak: plugins ## Run the random test and then an abusive plugin, each for SOAK_MINUTES; SOAK_SEED repeats only the first
	@$(TOOLS) control-plane
	SOAK_MINUTES=$(SOAK_MINUTES) SOAK_SEED=$(SOAK_SEED) $(CARGO) test --workspace --test cluster -- --nocapture faults::random::
# With the release build, since the other cannot take plans of the full size in time.
ifeq ($(SOAK_SEED),)
	$(CARGO) build --release --workspace --bin windlass
	SOAK_MINUTES=$(SOAK_MINUTES) WINDLASS_BINARY=$(CURDIR)/target/release/windlass \
		$(CARGO) test --workspace --test cluster -- --nocapture faults::abuse::
endif
