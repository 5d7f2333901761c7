//! Tools for plugin authors: files, builds, projects and test cases.
