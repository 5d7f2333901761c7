//! From a report to the parent's status and Events.

pub mod conclude;
pub mod error;
pub mod event;
pub mod health;
pub mod merge;
pub mod schema;
