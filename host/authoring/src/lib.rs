//! Tools for plugin authors: files, builds, projects and test cases.

pub mod documents;
pub mod difference;
pub mod secrets;
pub mod style;
pub mod build;
pub mod scaffold;
pub mod account;
pub mod cases;
pub mod live;
pub mod simulation;
