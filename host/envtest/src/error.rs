use std::{io, path::PathBuf, time::Duration};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} was not found in KUBEBUILDER_ASSETS, on PATH or in .tools/bin; run `make tools` in a checkout of \
         Windlass, or set KUBEBUILDER_ASSETS to a folder that holds it"
    )]
    Missing(String),
    #[error("cannot start {}: {source}", program.display())]
    Spawn { program: PathBuf, source: io::Error },
    #[error("{program} stopped unexpectedly; its log ends with:\n{log}")]
    Exited { program: &'static str, log: String },
    #[error("{program} was not ready after {} s; its log ends with:\n{log}", waited.as_secs())]
    NotReady { program: &'static str, waited: Duration, log: String },
    #[error("no port is free on 127.0.0.1; check that the loopback interface is up")]
    NoPort,
    #[error("cannot write the control plane's files ({0}); set TMPDIR to a folder with room")]
    Files(#[from] io::Error),
    #[error("cannot make the control plane's credentials: {0}")]
    Credentials(String),
}

impl Error {
    /// Another process took a port between our choosing it and the server's binding it.
    pub(crate) fn is_port_taken(&self) -> bool {
        matches!(self, Self::Exited { log, .. } if log.contains("address already in use"))
    }
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::Credentials(error.to_string())
    }
}
