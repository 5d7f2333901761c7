//! The SDKs' files, as `build.rs` has listed them.

use windlass_authoring::scaffold::Sdks;

pub static SDKS: Sdks = include!(concat!(env!("OUT_DIR"), "/sdks.rs"));
