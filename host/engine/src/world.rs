//! Everything outside a pass. A live run, a preview and an offline render differ only in the world that they give it.

use std::sync::Arc;

use async_trait::async_trait;
use windlass_cluster::Live;
use windlass_core::{
    abi::{
        error::Error,
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    object::{
        Key, Kind, Object,
        selector::Selector,
        write::{ApiError, Write},
    },
    status::schema::StatusSchema,
};

/// Which of the plugin's calls a read belongs to. Only what `desire` read can make a pass's own writes wake it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Desire,
    Status,
}

#[derive(Clone, Debug)]
pub enum Lookup {
    Found(Arc<Object>),
    Absent,
    /// No marked object has this name; whether another does is not known.
    Unmarked,
}

pub type Answer<T> = Result<T, Error>;

/// Objects from a cache may hold only metadata; `whole` completes them.
#[async_trait]
pub trait World: Send + Sync {
    /// A read by the plugin, which subscribes.
    async fn get(&self, kind: &Kind, key: &Key, phase: Phase) -> Answer<Option<Arc<Object>>>;
    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        phase: Phase,
    ) -> Answer<Vec<Arc<Object>>>;

    /// What is known of a planned child without opening a wider watch.
    async fn child(&self, kind: &Kind, key: &Key) -> Answer<Lookup>;
    /// Whatever has this name, marked or not. Subscribes.
    async fn occupant(&self, kind: &Kind, key: &Key) -> Answer<Option<Arc<Object>>>;
    /// Candidates for being this owner's children.
    async fn marked(&self, kind: &Kind, owner: u64) -> Answer<Vec<Arc<Object>>>;
    /// Candidates for holding this owner's patches that are to be withdrawn.
    async fn patched(&self, kind: &Kind, owner: u64) -> Answer<Vec<Arc<Object>>>;
    /// None if it has gone meanwhile.
    async fn full(&self, kind: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>>;
    async fn status_schema(&self, kind: &Kind) -> Answer<Arc<StatusSchema>>;
    /// Whether the caches are loading for the first time, after which this parent is sure to get another pass.
    fn is_warming_up(&self) -> bool {
        false
    }

    /// A live read. `known` is what a cache said, to be forgotten if it has gone.
    async fn fetch(&self, kind: &Kind, key: &Key, known: Option<&Object>) -> Answer<Option<Live>>;
    /// The object afterwards, or none once it has been seen gone.
    async fn write(&self, kind: &Kind, key: &Key, write: &Write) -> Result<Option<Arc<Object>>, ApiError>;
    /// What `write` would answer.
    async fn dry_run(&self, kind: &Kind, key: &Key, write: &Write) -> Result<Option<Arc<Object>>, ApiError>;

    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse>;
    fn log(&self, line: LogLine);
}
