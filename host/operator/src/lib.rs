//! Runs the plugins that ControllerPlugins name, and reloads them safely.
//!
//! Each ControllerPlugin has a supervisor of its own, so that a registry that hangs or a plugin that is broken delays no
//! other. All that must outlast the process is in the ControllerPlugin's status.

mod approval;
mod checks;
mod context;
mod first_wave;
mod gauges;
mod instance;
mod lease;
mod operator;
mod overlap;
mod preview;
mod reason;
mod reload;
mod resource;
mod situation;
mod source;
mod standby;
mod status;
mod supervisor;
mod uninstall;
mod webhooks;

pub use self::{
    lease::{host_is_running, lease_name},
    operator::Operator,
    resource::{Resource, Resources},
};
