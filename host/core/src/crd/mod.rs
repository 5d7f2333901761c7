//! The ControllerPlugin: its schema, its installation and its rollout.

pub mod controller_plugin;
pub mod install;
pub mod pruning;
pub mod reinstall;
pub mod rollout;
