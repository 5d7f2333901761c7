//! The examples of `docs/writing-plugins.md`, as one plugin.

include!(concat!(env!("OUT_DIR"), "/writing-plugins.rs"));

/// The examples of `docs/writing-hooks.md`, as another.
pub mod hooks {
    include!(concat!(env!("OUT_DIR"), "/writing-hooks.rs"));
}

/// The examples of `docs/outside-systems.md`.
pub mod outside {
    include!(concat!(env!("OUT_DIR"), "/outside-systems.rs"));
}
