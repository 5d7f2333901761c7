//! Controllers running against a cluster. A watch event reaches `Controller`, which asks `ReadIndex` whom it concerns and
//! puts them in its `Queue`; a worker then runs the pass with a `LiveClient`.

mod client;
mod events;
mod fence;
mod guarded;
mod informers;
mod instruments;
mod inventory;
mod lineup;
mod parents;
mod plugin;
mod queue;
mod reads;
mod running;
mod survey;
mod terminating;
mod troubles;
mod wind_down;
mod worker;

pub use self::{
    guarded::preview_parent,
    informers::{Duty, Informers},
    lineup::Split,
    parents::FinalizerCensus,
    plugin::PluginRuntime,
    running::Running,
};
