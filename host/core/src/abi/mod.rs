//! The types that cross the interface between the host and a plugin, as `wit/controller.wit` specifies them.

pub mod admission;
pub mod error;
pub mod guest;
pub mod plan;
pub mod report;
