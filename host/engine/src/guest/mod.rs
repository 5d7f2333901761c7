//! The plugin's side of a pass: calling its exports, and answering its imports.

mod credentials;
mod exports;
mod imports;
pub(crate) mod query;

pub use self::exports::Usage;
pub(crate) use self::{exports::Guest, imports::ReadSet};
