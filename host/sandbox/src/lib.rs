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
mod engine;
mod error;
mod instance;
mod output;
mod package;
mod parent_crd;
mod plugin;
mod scheduler;
mod trap;
mod wasi;

use async_trait::async_trait;
use windlass_core::abi::{
    error::Error,
    guest::{HttpRequest, HttpResponse, Json, LogLine, Query},
};

pub use crate::{
    compiler::{Compiler, compile_as_child},
    component::{read_manifest, with_manifest},
    error::LoadError,
    instance::Instance,
    package::Package,
    plugin::{Plugin, Sandbox},
    trap::Trap,
    wasi::Environment,
};

/// What the host does for a plugin during one pass. A call is dropped unfinished when the pass runs out of time.
#[async_trait]
pub trait Imports: Send + Sync {
    async fn get(&self, query: &Query, name: &str) -> Result<Option<Json>, Error>;
    async fn list(&self, query: &Query) -> Result<Vec<Json>, Error>;
    async fn child(&self, key: &str) -> Result<Option<Json>, Error>;
    async fn children(&self) -> Result<Vec<(String, Json)>, Error>;
    /// The live object of the entry at `index` in `Outcomes::children`.
    async fn outcome_object(&self, index: usize) -> Result<Option<Json>, Error>;
    async fn http(&self, request: HttpRequest) -> Result<HttpResponse, Error>;
    /// Lines of the guest's standard output and error arrive here too.
    fn log(&self, line: LogLine);
}
