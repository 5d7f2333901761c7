//! Controllers running against a cluster. A watch event reaches `Controller`, which asks `ReadIndex` whom it concerns and
//! puts them in its `Queue`; a worker then runs the pass in a `LiveWorld`.

mod informers;
mod instruments;
mod plugin;
mod queue;
mod reads;
mod worker;
mod world;

pub use self::{
    informers::Informers,
    plugin::{PluginRuntime, Running},
};
pub(crate) use self::{worker::Controller, world::LiveWorld};
