//! What a project's folder holds.

/// The folder of a project that holds what is built.
pub(super) const OUTPUT_DIR: &str = "dist";
/// The folder of a project that holds its copy of the SDK.
pub(crate) const SDK_DIR: &str = "vendor/windlass-sdk";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    /// An operator on controller-runtime, which becomes a resident plugin.
    Go,
}

/// Paths with their contents.
pub type Files = &'static [(&'static str, &'static str)];
