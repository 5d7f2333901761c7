//! Loads, compiles and runs plugins within their limits.
//!
//! A [`Sandbox`] turns a component into a [`Plugin`], and a plugin gives a fresh [`Instance`] for each pass. All that
//! an instance can reach is the [`Imports`] that it is given.

mod bindings;
mod budget;
mod cache;
mod cgroup;
mod compiler;
mod component;
mod dormancy;
mod engine;
mod error;
mod imports;
mod instance;
mod memory;
mod output;
mod package;
mod parent_crd;
mod plugin;
mod program;
mod scheduler;
mod trap;
mod waits;
mod wasi;

pub use crate::{
    compiler::{Compiler, compile_as_child},
    component::{read_manifest, with_manifest},
    error::LoadError,
    imports::{CredentialImports, Imports, JournalImports},
    instance::Instance,
    memory::{Exhausted, MemoryBudget, MemoryUse, Share},
    package::Package,
    plugin::{Plugin, Sandbox},
    program::Program,
    scheduler::Meter,
    trap::Trap,
    wasi::Environment,
};
