//! Tests of the `windlass` binary on a real API server, one module per topic. See `tests/README.md`.

mod api_facts;
mod authoring;
mod child_modes;
mod child_options;
mod connecting;
mod controllers;
mod deletion;
mod drift;
mod faults;
mod frozen;
mod harness;
mod high_availability;
mod manual;
mod observability;
mod outbound_http;
mod ownership;
mod parents;
mod plugin_failures;
mod reads;
mod refused_plans;
mod reports;
mod run_command;
mod serve;
mod shards;
mod stated;
mod tools;
