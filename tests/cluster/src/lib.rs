//! The harness of the cluster tests. `tests/README.md` shows how to use it.

mod api;
mod audit;
mod cluster;
mod command;
mod files;
mod host;
mod host_builder;
mod idle;
mod object;
mod operator;
mod plugin;
mod proxy;
mod registry;
mod server;
mod stub;
mod test;
mod wait;

pub use api::{Api, Refusal};
pub use audit::{Call, summaries};
pub use cluster::all_crds;
pub use command::{Output, Process, command, run, windlass};
pub use files::{parse_yaml, read_yaml, replace_file, repo, temp_dir, temp_file, windlass_binary};
pub use host::Host;
pub use host_builder::HostBuilder;
pub use object::{Object, child, config_map, deployment, script, secret};
pub use operator::{CONTROLLER_PLUGIN, Operator};
pub use plugin::Plugin;
pub use proxy::{ApiRequest, Fault, Interruption, Proxy, Rule, When, on};
pub use registry::{Registry, SignatureForm, SigningKey, docker_config, pull_secret};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use server::{Answer, Request};
pub use stub::Stub;
pub use test::{Test, rule};
pub use wait::{Attempt, assert_mentions, consistently, eventually, eventually_eq, eventually_within, patience, secs};
pub use windlass_envtest::{Component, ServerCertificate, User, free_port};
