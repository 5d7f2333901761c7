//! The two halves of a client: one that changes nothing, and one for every effect.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use windlass_cluster::Live;
use windlass_core::{
    abi::{
        error::Error,
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    children::op::Op,
    journal::Signer,
    object::{
        Key, Kind, Object, Projection,
        owner::Owner,
        selector::Selector,
        write::{ApiError, Write},
    },
    status::schema::StatusSchema,
};

use windlass_sandbox::Share;

use crate::credentials::Credentials;

pub type Answer<T> = Result<T, Error>;
/// The object after a write, or none if it has gone.
pub type Written = Result<Option<Arc<Object>>, ApiError>;

/// Which of the plugin's calls a read belongs to. A pass's own write wakes the parent only if `desire` read the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Desire,
    Status,
}

/// What the plugin wants of the objects that it reads.
#[derive(Clone, Debug)]
pub struct Interest {
    pub phase: Phase,
    /// None for all.
    pub fields: Option<Arc<Projection>>,
}

/// Who looks an object up, which decides the cache that answers. A later change to the object wakes the parent.
#[derive(Clone, Copy, Debug)]
pub enum Lookup<'a> {
    Plugin(&'a Interest),
    /// The host, for a planned child. It opens no wider watch, so it may see only marked objects. A change to the status
    /// of the parent's own child wakes nobody who does not follow it.
    Child,
    /// The host, for whatever has the name, marked or not.
    Any,
}

#[derive(Clone, Debug)]
pub enum Found {
    Object(Arc<Object>),
    Absent,
    /// No marked object has the name, and the cache holds no others. Only `Lookup::Child` gives this.
    Unmarked,
}

impl Found {
    pub fn object(self) -> Option<Arc<Object>> {
        match self {
            Self::Object(object) => Some(object),
            Self::Absent | Self::Unmarked => None,
        }
    }
}

impl From<Option<Arc<Object>>> for Found {
    fn from(object: Option<Arc<Object>>) -> Self {
        object.map_or(Self::Absent, Self::Object)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Children,
    /// Objects with a patch that is to be withdrawn.
    Patches,
}

pub type Wanted<'a> = &'a (dyn Fn(&Key) -> bool + Sync);

/// An object from a cache may hold only metadata, and `full` completes it.
#[async_trait]
pub trait Reader: Send + Sync {
    async fn get(&self, kind: &Kind, key: &Key, lookup: Lookup<'_>) -> Answer<Found>;
    /// A list by the plugin. A later change to it wakes the parent.
    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        interest: &Interest,
    ) -> Answer<Vec<Arc<Object>>>;
    /// Gives the objects of a `list` their bodies, if one request is cheaper than `full` for each.
    async fn with_bodies(
        &self,
        _kind: &Kind,
        _namespace: Option<&str>,
        _selector: &Selector,
        listed: Vec<Arc<Object>>,
    ) -> Answer<Vec<Arc<Object>>> {
        Ok(listed)
    }
    /// For a child that the plugin is about to read. Returns its latest state, and a later change wakes the parent.
    fn follow(&self, _kind: &Kind, child: Arc<Object>, _interest: &Interest) -> Arc<Object> {
        child
    }
    /// Has any change of any of the parent's children wake it, also of those that this pass has yet to create.
    fn follow_children(&self) {}
    /// Drops a large body that `full` can bring back.
    fn shed(&self, _kind: &Kind, object: Arc<Object>) -> Arc<Object> {
        object
    }
    /// The part of the memory budget that its reads count against, if they count.
    fn share(&self) -> Option<Arc<Share>> {
        None
    }
    /// The objects that a cache has under `Owner::index`. That is a hint, and no proof of ownership. Those that
    /// are not `wanted` may be left out.
    async fn owned(
        &self,
        kind: &Kind,
        owner: u64,
        ownership: Ownership,
        wanted: Wanted<'_>,
    ) -> Answer<Vec<Arc<Object>>>;
    /// None if it has gone meanwhile.
    async fn full(&self, kind: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>>;
    /// A live read. `known` is what a cache said, which is forgotten if the object has gone.
    async fn fetch(&self, kind: &Kind, key: &Key, known: Option<&Object>) -> Answer<Option<Live>>;
    /// What the API server would answer to the write.
    async fn dry_run(&self, kind: &Kind, key: &Key, write: &Write) -> Written;
    async fn status_schema(&self, kind: &Kind) -> Answer<Arc<StatusSchema>>;
    /// The key that signs what the host stores on a parent. Only `windlass serve` has a place to keep one.
    async fn signing_key(&self) -> Answer<Option<String>> {
        Ok(None)
    }
    /// What verifies the journal's entries, and with `to_sign` also signs them.
    async fn journal_signer(&self, _to_sign: bool) -> Answer<Signer> {
        Ok(Signer::Trusting)
    }
    /// What the subresource `scale` of a whole object shows.
    async fn replicas(&self, _kind: &Kind, object: &Object) -> Result<i64, ApiError> {
        Ok(object.field("spec")["replicas"].as_i64().unwrap_or(1))
    }
    /// A token for a ServiceAccount. The API server stores nothing for it.
    async fn token(&self, account: &Key, audience: &str) -> Answer<String>;
    /// None if nothing is kept from pass to pass.
    fn credentials(&self) -> Option<&Credentials> {
        None
    }
    /// Whether the caches are loading for the first time, after which every parent gets another pass.
    fn is_warming_up(&self) -> bool {
        false
    }
}

#[async_trait]
pub trait Outbound: Send + Sync {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse>;
    /// Whether a test case has the host die now, before the answer to the last request reaches the plugin.
    fn take_crash(&self) -> bool {
        false
    }
}

#[async_trait]
pub trait Writer: Outbound {
    async fn execute(&self, owner: &Owner, kind: &Kind, key: &Key, op: Op) -> Written;
    /// Creates an Event.
    async fn record(&self, owner: &Owner, key: &Key, event: Value) -> Result<(), ApiError>;
    async fn is_recorded(&self, key: &Key) -> Answer<bool>;
    fn log(&self, line: LogLine);
}

#[derive(Clone)]
pub struct Client {
    pub reader: Arc<dyn Reader>,
    pub writer: Arc<dyn Writer>,
}

impl Client {
    pub fn new(both: Arc<impl Reader + Writer + 'static>) -> Self {
        Self { reader: both.clone(), writer: both }
    }
}
