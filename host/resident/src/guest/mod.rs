//! One instance of a resident plugin, and what its imports do.

mod bindings;
mod channel;
mod charge;
mod collection;
mod filesystem;
mod instance;
mod output;
mod tree;
mod wakeups;

pub(crate) use self::{
    channel::{Outlet, Sent},
    charge::{Charge, Ledger},
    collection::Collections,
    instance::Instance,
};
