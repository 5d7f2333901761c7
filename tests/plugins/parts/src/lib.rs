//! What the `script` and `probe` plugins share: children stated as data, their outcomes, and ways to fail.

mod children;
mod fail;
mod summary;

pub use crate::{
    children::{ChildOptions, StatedChild},
    fail::Fail,
    summary::{ChildStatus, child_statuses, ready},
};
