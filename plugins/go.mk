# The shim for Go operators, and the operator that the tests run as a plugin.

GO_FOR_WASM := GOOS=wasip1 GOARCH=wasm CGO_ENABLED=0
GO_FOLDERS := plugins/sdk-go tests/plugins/gizmo tests/bench/baseline

.PHONY: go-plugins lint-go

go-plugins: debug ## Build target/go-plugins/gizmo.wasm
	@$(TOOLS) go control-plane
	target/debug/windlass build tests/plugins/gizmo -o target/go-plugins/gizmo.wasm

test: go-plugins

# With the flags of `windlass build`, so that both use the same compiled packages.
lint: lint-go
lint-go:
	@$(TOOLS) go
	@unformatted=$$("$$(go env GOROOT)/bin/gofmt" -l $(GO_FOLDERS)) && test -z "$$unformatted" || \
		{ echo "error: run gofmt -w on" $$unformatted >&2; exit 1; }
	for folder in $(GO_FOLDERS); do (cd $$folder && $(GO_FOR_WASM) go vet -trimpath -tags timetzdata ./...) || exit; done
