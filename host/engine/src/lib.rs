//! Joins the sandbox and the cluster: passes, queues and reloads.

mod controller;
mod host;
mod http;
mod metrics;
mod pass;
pub mod preview;
pub mod release;
mod revision;
mod world;

pub use controller::{Informers, PluginRuntime, Running};
pub use host::Host;
pub use http::check_policy;
pub use pass::{ReconcileResult, Trouble};
pub use revision::{ControllerSpec, Revision};
