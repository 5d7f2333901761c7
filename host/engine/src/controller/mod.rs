//! Controllers running against a cluster. A watch event reaches `Controller`, which asks `ReadIndex` whom it concerns and
//! puts them in its `Queue`; a worker then runs the pass with a `LiveClient`.

mod client;
mod informers;
mod instruments;
mod plugin;
mod queue;
mod reads;
mod worker;

pub(crate) use self::{client::LiveClient, worker::Controller};
pub use self::{
    informers::Informers,
    plugin::{PluginRuntime, Running},
};
