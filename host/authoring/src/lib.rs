//! Tools for plugin authors: files, builds, projects and test cases.

pub mod build;
pub mod cases;
pub mod difference;
pub mod documents;
pub mod files;
pub mod pass;
pub mod scaffold;
pub mod secrets;
pub mod simulation;
