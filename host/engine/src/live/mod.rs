//! Controllers running against a cluster. A watch event reaches `Controller`, which asks `ReadIndex` whom it concerns and
//! puts them in its `Queue`; a worker then runs the pass in a `LiveWorld`.

mod access;
mod controller;
mod instruments;
mod plugin;
mod queue;
mod reads;
mod world;

pub use self::{
    access::Access,
    plugin::{Deployment, Running},
};
pub(crate) use self::{controller::Controller, world::LiveWorld};
