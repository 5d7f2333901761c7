//! The host's data and decisions, as plain functions with no I/O.

pub mod failure;
pub mod guest;
pub mod limits;
pub mod manifest;
pub mod plan;
pub mod report;
pub mod rights;
pub mod selector;
pub mod settings;
pub mod text;
