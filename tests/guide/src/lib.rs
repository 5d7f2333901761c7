//! The examples of `docs/writing-plugins.md`, as one plugin.

include!(concat!(env!("OUT_DIR"), "/examples.rs"));
