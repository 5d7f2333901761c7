# Tests on other versions of Kubernetes, and from earlier releases. They take long, so CI does not run them.

# The oldest and the newest of KUBERNETES_VERSIONS in scripts/install_tools.py.
KUBERNETES ?= 1.30 1.34
RELEASE ?= 0.1

.PHONY: test-kubernetes test-upgrade install-kubernetes

test-kubernetes: install-kubernetes plugins go-plugins ## Run the cluster tests on each of KUBERNETES="1.30 1.34"; ONLY_TESTS=WORD picks some
	@$(TOOLS) registry deploy python
	@failed=; for version in $(KUBERNETES); do \
		echo "Testing on Kubernetes $$version"; \
		WINDLASS_TEST_KUBERNETES=$$version KUBEBUILDER_ASSETS='$(CURDIR)'/.tools/kubernetes-$$version/bin \
			$(CARGO) test --workspace --test cluster -- --test-threads $(TEST_THREADS) $(ONLY_TESTS) || failed="$$failed $$version"; \
	done; \
	[ -z "$$failed" ] || { echo "error: tests failed on Kubernetes$$failed" >&2; exit 1; }

# Before the builds, so that an unknown version is refused at once.
install-kubernetes:
	@$(TOOLS) $(addprefix kubernetes-,$(or $(strip $(KUBERNETES)),$(error KUBERNETES is empty: name a version, such as 1.30)))

test-upgrade: debug ## Upgrade a cluster of RELEASE=0.1 with Helm, under a real kubelet; needs root
	@$(TOOLS) wasm registry helm e2e jq
	tests/e2e/build-release '$(RELEASE)'
	python3 deploy/assemble_image.py --compression 1 --name localhost/windlass:$(VERSION) '$(E2E_BINARY)' target/e2e-image.tar
	RELEASE='$(RELEASE)' tests/e2e/run tests/e2e/upgrade.sh '$(E2E_BINARY)' target/e2e-image.tar
