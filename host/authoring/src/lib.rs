//! Tools for plugin authors: files, builds, projects and test cases.

pub mod documents;
