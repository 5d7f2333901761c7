//! The ControllerPlugin: its schema, its installation and its rollout.

pub mod controller_plugin;
pub mod definition;
pub mod effects;
pub mod fields;
pub mod install;
pub mod label_selector;
pub mod peers;
pub mod preview;
pub mod pruning;
pub mod reach;
pub mod reinstall;
pub mod rollout;
pub mod rollout_spec;
pub mod rollout_status;
pub mod tracking;
pub mod verify;
pub mod waves;
