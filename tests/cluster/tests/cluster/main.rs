//! Tests of the `windlass` binary on a real API server, one module per topic. See `tests/README.md`.

mod authoring;
mod faults;
mod harness;
