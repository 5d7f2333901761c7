//! Looking at a live cluster with the user's own credentials. Nothing here writes to it.

mod condition;
pub mod diff;
mod discovery;
mod installed;
pub mod rehearsed;
mod requests;
pub mod status;
pub mod why;

pub use self::{
    condition::explain,
    discovery::resolve_kind,
    installed::Installed,
    requests::{dry_run, list},
};
