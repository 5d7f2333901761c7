//! Runs resident plugins.
