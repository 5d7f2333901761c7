//! Keeps the memory of a long-running host flat.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::*;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub use other::*;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    use std::time::Duration;

    const TRIM_INTERVAL: Duration = Duration::from_secs(5);

    /// Once a large block has been freed, glibc serves blocks of that size from its heap and keeps them. Every reload
    /// and list would then leave the process a little larger. A fixed threshold has them mapped, and returned when freed.
    pub fn return_large_blocks() {
        // SAFETY: it takes two integers, and is called before any other thread exists.
        unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 128 * 1024) };
    }

    /// By itself glibc returns only the top of a heap, so a burst of work would set the process's size for good.
    pub async fn keep_returning_free_pages() {
        loop {
            tokio::time::sleep(TRIM_INTERVAL).await;
            // SAFETY: it takes an integer, and glibc's own locks.
            unsafe { libc::malloc_trim(0) };
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod other {
    pub fn return_large_blocks() {}

    pub async fn keep_returning_free_pages() {}
}
