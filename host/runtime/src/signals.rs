//! The request to stop.

use tokio::signal::unix::{SignalKind, signal};

use crate::error::Error;

/// Resolves at the first SIGTERM or SIGINT after this call, which must be made inside a Tokio runtime.
pub fn shutdown_signal() -> Result<impl Future<Output = ()>, Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    Ok(async move {
        let signal = tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        };
        tracing::info!(signal, "shutting down");
    })
}
