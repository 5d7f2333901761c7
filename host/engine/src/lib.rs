//! Joins the sandbox and the cluster: passes, queues and reloads.

mod client;
mod controller;
mod credentials;
mod finalizers;
mod guest;
mod heavy;
pub mod hooks;
mod host;
mod http;
mod metrics;
mod pass;
mod plugin_log;
pub mod preview;
pub mod release;
mod revision;
pub mod safeguards;
pub mod signing_key;

pub use client::{Answer, Found, Interest, Lookup, Outbound, Ownership, Reader, Wanted, Written};
pub use controller::{Duty, FinalizerCensus, Informers, PluginRuntime, Running, Split, preview_parent};
pub use credentials::Credentials;
pub use finalizers::edit_finalizers;
pub use host::{Host, PluginHealth, RolloutProgress};
pub use http::check_policy;
pub use metrics::{Sample, Sampled, WebhookMetrics};
pub use pass::ReconcileResult;
pub use revision::{ControllerSpec, Revision};
pub use windlass_cluster::Live;
