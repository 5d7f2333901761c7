//! Tests of the `windlass` binary on a real API server, one module per topic. See `tests/README.md`.

mod authoring;
mod controllers;
mod harness;
mod serve;
