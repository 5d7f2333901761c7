//! Runs the plugins that ControllerPlugins name, and reloads them safely.
//!
//! Each ControllerPlugin has a supervisor of its own, so that a registry that hangs or a plugin that is broken delays no
//! other. All that must outlast the process is in the ControllerPlugin's status.

mod checks;
mod context;
mod operator;
mod overlap;
mod preview;
mod reason;
mod reload;
mod resource;
mod source;
mod status;
mod supervisor;
mod uninstall;

pub use self::{operator::Operator, resource::Resource};
