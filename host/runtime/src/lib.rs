//! What a long-running host process needs: logs, traces, probes, metrics, signals and leader election.
//!
//! The probes and the Lease each have a thread of their own, so that no amount of work can delay them.

mod election;
mod endpoints;
mod error;
mod log_line;
mod logging;
mod process_metrics;
mod signals;
mod thread;
mod traces;

pub use election::Election;
pub use endpoints::{Observed, bind, serve_endpoints};
pub use error::Error;
pub use logging::{LogGuard, LogOptions, init_logging};
pub use signals::shutdown_signal;
