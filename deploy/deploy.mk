# The image, the chart and what is made from it. Included by the Makefile.

VERSION := $(shell sed -n 's/^appVersion: //p' deploy/helm/windlass/Chart.yaml)
IMAGE ?= localhost/windlass:$(VERSION)
IMAGE_BINARY ?= target/release/windlass
E2E_BINARY ?= target/debug/windlass

.PHONY: image manifests check-deploy e2e

image: ## Assemble target/windlass-image.tar, named IMAGE; IMAGE_BINARY=FILE skips the build
ifeq ($(IMAGE_BINARY),target/release/windlass)
	$(CARGO) build --release --workspace --bin windlass
endif
	python3 deploy/assemble_image.py --name '$(IMAGE)' '$(IMAGE_BINARY)' target/windlass-image.tar

manifests: ## Copy the CRD into the chart, and make deploy/kustomize from the chart
	@$(TOOLS) helm
	deploy/generate

check-deploy: ## Check the image, the chart, the plain manifests, the alert rules and the Argo CD health check
	@$(TOOLS) deploy control-plane registry
	deploy/generate --check
	tests/deploy/image
	tests/deploy/chart
	.tools/bin/promtool test rules tests/deploy/alerts.yaml
	.tools/bin/lua5.1 tests/deploy/health.lua

e2e: debug ## Install the chart and run the image under a real kubelet; needs root
	@$(TOOLS) wasm control-plane registry deploy e2e
	scripts/build-plugins target/debug/windlass script widget
	python3 deploy/assemble_image.py --compression 1 --name localhost/windlass:$(VERSION) '$(E2E_BINARY)' target/e2e-image.tar
	tests/e2e/run tests/e2e/scenario.sh '$(E2E_BINARY)' target/e2e-image.tar
