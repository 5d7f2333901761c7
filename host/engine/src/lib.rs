//! Joins the sandbox and the cluster: passes, queues and reloads.

mod host;
mod http;
mod live;
mod metrics;
mod pass;
pub mod rehearsal;
pub mod release;
mod revision;
mod world;

pub use host::Host;
pub use http::check_confinement;
pub use live::{Access, Deployment, Running};
pub use pass::{Trouble, Verdict};
pub use revision::{Program, Revision};
