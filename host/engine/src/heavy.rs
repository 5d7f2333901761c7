//! Keeps the host's own work on megabytes from holding up the tasks of other plugins.

use tokio::runtime::{Handle, RuntimeFlavor};
use windlass_core::plugin::limits::KIB;

/// A few milliseconds of parsing.
const HEAVY_BYTES: usize = 256 * KIB;

/// For work that cannot yield. If it is heavy, another thread takes over this one's tasks.
pub(crate) fn run<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let has_threads = || Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread);
    if bytes > HEAVY_BYTES && has_threads() { tokio::task::block_in_place(work) } else { work() }
}

/// For a loop that has just worked on `more` bytes, and so on `total` in all.
pub(crate) async fn pause(total: usize, more: usize) {
    if total % HEAVY_BYTES < more {
        tokio::task::yield_now().await;
    }
}
