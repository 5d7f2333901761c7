//! Threads for work that a busy runtime must not delay.

use std::io;

use crate::error::Error;

/// The runtime is built on the new thread, since it may not be dropped inside another.
pub(crate) fn spawn_with_runtime<F>(
    name: &'static str,
    start: impl FnOnce() -> Result<F, Error> + Send + 'static,
) -> Result<(), Error>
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
