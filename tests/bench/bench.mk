# The benchmark, and its baseline in Go.

BASELINE := tests/bench/baseline

.PHONY: bench bench-baseline

bench: build bench-baseline ## Measure against controller-runtime; QUICK=1 is small, BENCH_FLAGS=--help lists options
	@$(TOOLS) control-plane registry
	target/release/windlass build $(BASELINE) -o target/go-plugins/baseline.wasm
	$(CARGO) build --release --workspace --bin windlass-bench
	target/release/windlass-bench $(if $(filter-out 0,$(QUICK)),--quick) $(BENCH_FLAGS)

bench-baseline:
	@$(TOOLS) go
	cd $(BASELINE) && CGO_ENABLED=0 go build -trimpath -o $(CURDIR)/target/bench-baseline .
