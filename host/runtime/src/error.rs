//! Why the process cannot start.

use std::io;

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
    LeaseClient(String),
}
