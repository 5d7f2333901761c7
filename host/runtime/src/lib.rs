//! What a long-running host process needs: logs, traces, probes, metrics, signals and leader election.
//!
//! The probes and the Lease each have a thread of their own, so that no amount of work can delay them.

mod election;
mod endpoints;
mod log_line;
mod logging;
mod process_metrics;
mod signals;
mod traces;

use std::io;

pub use election::Election;
pub use endpoints::{Observed, serve_endpoints};
pub use logging::{LogGuard, LogOptions, init_logging};
pub use signals::shutdown_signal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "--log-level: {0:?} is neither a level (off, error, warn, info, debug, trace) nor TARGET=LEVEL, \
         as in info,windlass_cluster=trace"
    )]
    LogLevel(String),
    #[error("logging is set up already")]
    LoggingTwice,
    #[error("cannot export traces: {0}; correct the OTEL_EXPORTER_OTLP_* variables, or unset them")]
    Traces(String),
    #[error("{flag}: cannot listen on {address:?}: {cause}; give a free HOST:PORT or :PORT, or 0 to turn it off")]
    Listen { flag: &'static str, address: String, cause: io::Error },
    #[error("cannot handle signals: {0}")]
    Signals(io::Error),
    #[error("cannot start the {name} thread: {cause}")]
    Thread { name: &'static str, cause: io::Error },
    #[error("cannot make a client for the Lease: {0}")]
    LeaseClient(Box<kube::Error>),
}

/// A thread with a runtime of its own. The runtime is built there, since it may not be dropped inside another.
fn spawn_apart<F>(name: &'static str, start: impl FnOnce() -> Result<F, Error> + Send + 'static) -> Result<(), Error>
where
    F: Future<Output = ()>,
{
    let failed = move |cause| Error::Thread { name, cause };
    let (report, started) = std::sync::mpsc::channel();
    let body = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed);
        match runtime.and_then(|runtime| Ok((runtime.block_on(async { start() })?, runtime))) {
            Ok((work, runtime)) => {
                let _ = report.send(Ok(()));
                runtime.block_on(work);
            }
            Err(error) => drop(report.send(Err(error))),
        }
    };
    std::thread::Builder::new().name(name.to_owned()).spawn(body).map_err(failed)?;
    started.recv().map_err(|error| failed(io::Error::other(error)))?
}
