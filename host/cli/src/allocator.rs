//! Keeps the memory of a long-running host flat.

/// Once a large block has been freed, glibc serves blocks of that size from its heap and keeps them. Every reload and
/// list would then leave the process a little larger. A fixed threshold has them mapped, and returned when freed.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub fn return_large_blocks() {
    // SAFETY: it takes two integers, and is called before any other thread exists.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 128 * 1024) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn return_large_blocks() {}
