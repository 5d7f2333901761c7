//! The cluster as one pass sees it.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use windlass_cluster::{Filter, Informer, Live};
use windlass_core::{
    abi::{
        error::Cause,
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    children::op::Op,
    journal::Signer,
    object::owner::Owner,
    object::{
        Key, Kind, Object, quick_hash,
        selector::Selector,
        write::{ApiError, Write},
    },
    status::event,
    status::schema::StatusSchema,
};

use super::{
    fence::while_leading,
    informers::Informers,
    queue::OwnWrite,
    reads::{Read, ReadId, ReadIndex},
};
use crate::{
    client::{Answer, Found, Lookup, Outbound, Ownership, Phase, Reader, Writer, Written},
    credentials::Credentials,
    plugin_log,
    safeguards::roles::namespace_is_gone,
};

pub(crate) struct LiveClient {
    informers: Arc<Informers>,
    /// None in a preview, which nothing needs to wake.
    subscriptions: Option<Arc<Mutex<ReadIndex>>>,
    parent: Key,
    trace: Mutex<Trace>,
}

#[derive(Default)]
pub(super) struct Trace {
    pub reads: HashMap<ReadId, bool>,
    pub own_writes: Vec<OwnWrite>,
    pub writes_sent: u64,
}

impl LiveClient {
    pub(crate) fn unsubscribed(informers: Arc<Informers>, parent: Key) -> Self {
        Self { informers, parent, subscriptions: None, trace: Mutex::default() }
    }

    pub(super) fn subscribed(informers: Arc<Informers>, index: Arc<Mutex<ReadIndex>>, parent: Key) -> Self {
        Self { subscriptions: Some(index), ..Self::unsubscribed(informers, parent) }
    }

    pub(super) fn take_trace(&self) -> Trace {
        std::mem::take(&mut self.trace.lock())
    }

    /// Before the read, so that no change falls between the two.
    fn subscribe(&self, read: Read, by_desire: bool) {
        if let Some(index) = &self.subscriptions {
            *self.trace.lock().reads.entry(read.id).or_default() |= by_desire;
            index.lock().add(&self.parent, read, by_desire);
        }
    }

    async fn watch_one(&self, informer: &Informer, key: &Key, by_desire: bool) -> Answer<Option<Arc<Object>>> {
        self.subscribe(Read::get(informer.cache().id, key), by_desire);
        self.qualified(&informer.cache().key.kind, self.informers.get(informer, key).await).await
    }

    async fn owned_in(&self, informer: &Informer, owner: u64) -> Answer<Vec<Arc<Object>>> {
        let key = &informer.cache().key;
        let only = if self.informers.stays_in_parents_namespace(&key.kind) { self.parent.namespace() } else { None };
        // Another parent's namespace may have become unreadable, which is no concern of this one.
        if only.zip(key.namespace.as_deref()).is_some_and(|(ours, watched)| ours != watched) {
            return Ok(Vec::new());
        }
        let found = match self.informers.read_ahead(informer, only, None).await {
            Ok(Some(all)) => Ok(all.into_iter().filter(|object| object.owners.contains(&owner)).collect()),
            Ok(None) => informer.owned_by(owner).await,
            Err(error) => Err(error),
        };
        if let (Err(error), Some(namespace)) = (&found, &key.namespace)
            && error.cause == Cause::Forbidden
            && Box::pin(namespace_is_gone(&self.informers.api, namespace)).await
        {
            return Ok(Vec::new());
        }
        found
    }

    async fn child(&self, kind: &Kind, key: &Key) -> Answer<Found> {
        let informer = self.informers.for_children(kind, key.namespace())?;
        let owner = self.informers.owner_index(&self.parent);
        let is_own = |object: &Arc<Object>| object.owners.contains(&owner) && object.is_marked();
        // A change to a child of our own finds the parent by its mark; anything else needs a subscription.
        if let Some(object) = self.qualified(kind, self.informers.get(&informer, key).await).await?.filter(is_own) {
            return Ok(Found::Object(object));
        }
        let wide = self.informers.wide_if_open(kind, key.namespace());
        let informer = wide.unwrap_or(informer);
        Ok(match self.watch_one(&informer, key, false).await? {
            Some(object) => Found::Object(object),
            None if informer.cache().key.filter == Filter::All => Found::Absent,
            None => Found::Unmarked,
        })
    }

    async fn write(&self, kind: &Kind, key: &Key, write: &Write) -> Written {
        self.trace.lock().writes_sent += 1;
        let written = self.informers.api.write(kind, key, write, false).await;
        self.informers.denied.fetch_or(written.as_ref().is_err_and(|error| error.is(403)), Ordering::Relaxed);
        let written = match written {
            Ok(written) => written.map(Arc::new),
            Err(error) => {
                return Err(ApiError {
                    code: error.code,
                    ..self.informers.host.schemas.qualify(kind, error.into()).await.into()
                });
            }
        };
        let caches = &self.informers.host.caches;
        match (&written, write) {
            (Some(object), _) => {
                caches.observe(kind, object);
                self.trace.lock().own_writes.push((object.uid_hash, object.version));
                if kind.holds_data() && self.informers.for_reads(kind, key.namespace()).is_ok() {
                    caches.keep_body(object.clone());
                }
            }
            (None, Write::Delete { uid, .. } | Write::Evict { uid }) => {
                self.trace.lock().own_writes.push((quick_hash(uid), 0));
                caches.forget(kind, key, quick_hash(uid));
            }
            (None, _) => {}
        }
        tracing::debug!(kind = kind.kind, object = %key, write = write.name(), "wrote");
        Ok(written)
    }

    async fn qualified<T>(&self, kind: &Kind, answer: Answer<T>) -> Answer<T> {
        match answer {
            Err(failure) => Err(Box::pin(self.informers.host.schemas.qualify(kind, failure)).await),
            found => found,
        }
    }
}

#[async_trait]
impl Reader for LiveClient {
    async fn get(&self, kind: &Kind, key: &Key, lookup: Lookup) -> Answer<Found> {
        let informer = match lookup {
            Lookup::Plugin(_) => self.informers.for_reads(kind, key.namespace())?,
            Lookup::Any => self.informers.wide(kind, key.namespace())?,
            Lookup::Child => return self.child(kind, key).await,
        };
        Ok(self.watch_one(&informer, key, lookup == Lookup::Plugin(Phase::Desire)).await?.into())
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        phase: Phase,
    ) -> Answer<Vec<Arc<Object>>> {
        let informer = self.informers.for_reads(kind, namespace)?;
        self.subscribe(Read::list(informer.cache().id, namespace, selector), phase == Phase::Desire);
        match self.qualified(kind, self.informers.read_ahead(&informer, namespace, None).await).await? {
            Some(all) => Ok(all.into_iter().filter(|object| object.matches(selector)).collect()),
            None => self.qualified(kind, informer.list(namespace, selector).await).await,
        }
    }

    async fn owned(&self, kind: &Kind, owner: u64, ownership: Ownership) -> Answer<Vec<Arc<Object>>> {
        let mut found = Vec::new();
        for informer in self.informers.for_owned(kind, ownership) {
            found.extend(self.qualified(kind, self.owned_in(&informer, owner).await).await?);
        }
        Ok(found)
    }

    async fn full(&self, kind: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>> {
        let caches = &self.informers.host.caches;
        if let Some(full) = if object.full { Some(object.clone()) } else { caches.body_of(&object) } {
            return Ok(Some(full));
        }
        let full = self.fetch(kind, &object.key, Some(&object)).await?.map(|live| Arc::new(live.object));
        if let Some(full) = &full {
            caches.keep_body(full.clone());
        }
        Ok(full)
    }

    async fn signing_key(&self) -> Answer<Option<String>> {
        self.informers.host.signing_key().await
    }

    async fn journal_signer(&self, to_sign: bool) -> Answer<Signer> {
        self.informers.host.journal_signer(to_sign).await
    }

    async fn replicas(&self, kind: &Kind, object: &Object) -> Result<i64, ApiError> {
        self.informers.api.replicas(kind, object).await
    }

    async fn token(&self, account: &Key, audience: &str) -> Answer<String> {
        self.informers.http.credentials.token(&self.informers.api, account, audience).await
    }

    fn credentials(&self) -> Option<&Credentials> {
        Some(&self.informers.http.credentials)
    }

    fn is_warming_up(&self) -> bool {
        self.informers.is_warming_up()
    }

    async fn status_schema(&self, kind: &Kind) -> Answer<Arc<StatusSchema>> {
        self.informers.host.schemas.status_of(kind).await
    }

    async fn fetch(&self, kind: &Kind, key: &Key, known: Option<&Object>) -> Answer<Option<Live>> {
        let live = self.qualified(kind, self.informers.api.get(kind, key).await.map_err(Into::into)).await?;
        match (&live, known) {
            (Some(live), _) => self.informers.host.caches.observe(kind, &live.object),
            (None, Some(known)) => self.informers.host.caches.forget(kind, key, known.uid_hash),
            (None, None) => {}
        }
        Ok(live)
    }

    async fn dry_run(&self, kind: &Kind, key: &Key, write: &Write) -> Written {
        Ok(self.informers.api.write(kind, key, write, true).await?.map(Arc::new))
    }
}

#[async_trait]
impl Outbound for LiveClient {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        let Informers { api, http, .. } = &*self.informers;
        match request.has_side_effects() {
            true => while_leading(|| api.time_to_write(), http.send(request)).await,
            false => http.send(request).await,
        }
    }
}

#[async_trait]
impl Writer for LiveClient {
    async fn execute(&self, owner: &Owner, kind: &Kind, key: &Key, op: Op) -> Written {
        self.write(kind, key, &op.into_write(owner)).await
    }

    async fn record(&self, owner: &Owner, key: &Key, body: Value) -> Result<(), ApiError> {
        self.write(&event::kind(), key, &Write::Post { body, manager: owner.manager() }).await.map(drop)
    }

    async fn is_recorded(&self, key: &Key) -> Answer<bool> {
        Ok(self.informers.api.get(&event::kind(), key).await?.is_some())
    }

    fn log(&self, line: LogLine) {
        plugin_log::write(line);
    }
}
