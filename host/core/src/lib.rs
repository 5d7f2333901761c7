//! The host's data and decisions, as plain functions with no I/O.

pub mod abi;
pub mod children;
pub mod crd;
pub mod journal;
pub mod mask;
pub mod object;
pub mod plugin;
pub mod rate_limit;
pub mod status;
pub mod text;
pub mod webhook;
