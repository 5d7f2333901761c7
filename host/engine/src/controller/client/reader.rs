//! A pass's reads, and the subscriptions that they leave.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use windlass_cluster::{CacheKey, Filter, Informer, Live};
use windlass_core::{
    abi::error::Cause,
    journal::Signer,
    object::{
        Key, Kind, Object, Packed,
        selector::Selector,
        write::{ApiError, Write},
    },
    plugin::limits::KIB,
    status::schema::StatusSchema,
};
use windlass_sandbox::Share;

use super::LiveClient;
use crate::{
    client::{Answer, Found, Interest, Lookup, Ownership, Phase, Reader, Wanted, Written},
    controller::reads::{Read, Subscription},
    credentials::Credentials,
    guest::query::{list_too_large, unpack_matching},
    safeguards::roles::namespace_is_gone,
};

/// With no more bodies than this missing from a list, each is read on its own.
const FEW_BODIES: usize = 8;
/// A list brings every body, so it is worth it only if one in so many is missing.
const BODIES_PER_GET: usize = 8;
const LARGE_BODY_BYTES: usize = 64 * KIB;

impl LiveClient {
    /// Before the read, so that no change falls between the two. `of` is none for a read that spans the caches.
    fn subscribe(&self, of: Option<&Informer>, mut read: Read, mut subscription: Subscription) {
        if let Some(index) = &self.subscriptions {
            let (mut trace, mut index) = (self.trace.lock(), index.lock());
            if let Some(informer) = of {
                read = index.fitted(&self.parent, informer.cache().id, read, &mut subscription);
            }
            let of_pass = trace.reads.entry(read.id).or_insert_with(|| subscription.clone());
            of_pass.widen(&subscription);
            index.add(&self.parent, read, of_pass);
        }
    }

    async fn watch_one(
        &self,
        informer: &Informer,
        key: &Key,
        subscription: Subscription,
    ) -> Answer<Option<Arc<Object>>> {
        self.subscribe(Some(informer), Read::get(informer.cache().id, key), subscription);
        self.qualified(&informer.cache().key.kind, self.informers.get(informer, key).await).await
    }

    /// A pass lists its children several times, and may keep what it finds.
    async fn unpack_owned(
        &self,
        cache: u64,
        mut owned: Vec<Arc<Packed>>,
        wanted: Wanted<'_>,
    ) -> Answer<Vec<Arc<Object>>> {
        owned.retain(|packed| wanted(&packed.key));
        let bytes: usize = owned.iter().map(|packed| packed.unpacked_size()).sum();
        if bytes > 0 {
            let earlier = self.listed.lock().get(&cache).copied().unwrap_or(0);
            self.share.hold(bytes.saturating_sub(earlier)).await?;
            self.listed.lock().insert(cache, bytes.max(earlier));
        }
        Ok(owned.iter().map(|packed| Arc::new(packed.unpack())).collect())
    }

    async fn owned_in(&self, informer: &Informer, owner: u64, wanted: Wanted<'_>) -> Answer<Vec<Arc<Object>>> {
        let key = &informer.cache().key;
        let only = if self.informers.stays_in_parents_namespace(&key.kind) { self.parent.namespace() } else { None };
        // Another parent's namespace may have become unreadable, which is no concern of this one.
        if only.zip(key.namespace.as_deref()).is_some_and(|(ours, watched)| ours != watched) {
            return Ok(Vec::new());
        }
        let found = match self.informers.read_ahead(informer, only, None).await {
            Ok(Some(all)) => Ok(all.into_iter().filter(|object| object.owners.contains(&owner)).collect()),
            Ok(None) => match informer.owned_by(owner).await {
                Ok(owned) => self.unpack_owned(informer.cache().id, owned, wanted).await,
                Err(error) => Err(error),
            },
            Err(error) => Err(error),
        };
        if let (Err(error), Some(namespace)) = (&found, &key.namespace)
            && error.cause == Cause::Forbidden
            && Box::pin(namespace_is_gone(&self.api, namespace)).await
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
        Ok(match self.watch_one(&informer, key, Subscription::default()).await? {
            Some(object) => Found::Object(object),
            None if informer.cache().key.filter == Filter::All => Found::Absent,
            None => Found::Unmarked,
        })
    }

    async fn qualified<T>(&self, kind: &Kind, answer: Answer<T>) -> Answer<T> {
        match answer {
            Err(failure) => Err(Box::pin(self.informers.host.schemas.qualify(kind, failure)).await),
            found => found,
        }
    }
}

impl From<&Interest> for Subscription {
    fn from(interest: &Interest) -> Self {
        Self { by_desire: interest.phase == Phase::Desire, fields: interest.fields.clone() }
    }
}

#[async_trait]
impl Reader for LiveClient {
    async fn get(&self, kind: &Kind, key: &Key, lookup: Lookup<'_>) -> Answer<Found> {
        let informer = match lookup {
            Lookup::Plugin(_) => self.informers.for_reads(kind, key.namespace())?,
            Lookup::Any => self.informers.wide(kind, key.namespace())?,
            Lookup::Child => return self.child(kind, key).await,
        };
        let subscription =
            if let Lookup::Plugin(interest) = lookup { interest.into() } else { Subscription::default() };
        Ok(self.watch_one(&informer, key, subscription).await?.into())
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        interest: &Interest,
    ) -> Answer<Vec<Arc<Object>>> {
        let informer = self.informers.for_reads(kind, namespace)?;
        self.subscribe(Some(&informer), Read::list(informer.cache().id, namespace, selector), interest.into());
        if let Some(all) = self.qualified(kind, self.informers.read_ahead(&informer, namespace, None).await).await? {
            return Ok(all.into_iter().filter(|object| object.matches(selector)).collect());
        }
        unpack_matching(
            self.qualified(kind, informer.candidates(namespace, selector).await).await?,
            selector,
            &self.share,
        )
        .await
    }

    async fn with_bodies(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        mut listed: Vec<Arc<Object>>,
    ) -> Answer<Vec<Arc<Object>>> {
        let caches = &self.informers.host.caches;
        let lacks_body = |(_, object): &(usize, &Arc<Object>)| !object.full && !caches.has_body_of(object);
        let missing = listed.iter().enumerate().filter(lacks_body).map(|(index, object)| (object.key.clone(), index));
        let missing: HashMap<Key, usize> = missing.collect();
        if missing.len() <= FEW_BODIES || missing.len() * BODIES_PER_GET < listed.len() {
            return Ok(listed);
        }
        let what =
            CacheKey { kind: kind.clone(), namespace: namespace.map(Into::into), filter: Filter::All, full: true };
        let mut listing = Box::new(self.api.listing(&what, selector));
        let mut bytes = 0;
        while let Some(object) = self.qualified(kind, listing.next().await.map_err(Into::into)).await? {
            let Some(index) = missing.get(&object.key) else { continue };
            bytes += object.json().len();
            if bytes > self.informers.spec.limits.memory_bytes {
                return Err(list_too_large(kind));
            }
            self.share.borrow(bytes).await?;
            caches.observe(kind, &object);
            caches.keep_body(&object);
            listed[*index] = object.into();
        }
        Ok(listed)
    }

    fn follow(&self, kind: &Kind, child: Arc<Object>, interest: &Interest) -> Arc<Object> {
        // Any other object was found by a lookup that has subscribed to it.
        let Ok(informer) = self.informers.for_children(kind, child.key.namespace()) else { return child };
        self.subscribe(
            Some(&informer),
            Read::get(informer.cache().id, &child.key),
            Subscription { by_desire: false, ..interest.into() },
        );
        let newer =
            informer.held(&child.key).filter(|held| held.uid_hash == child.uid_hash && held.version > child.version);
        newer.map_or(child, |newer| newer.unpack().into())
    }

    fn follow_children(&self) {
        self.subscribe(None, Read::owned_by(self.informers.owner_index(&self.parent)), Subscription::default());
    }

    fn shed(&self, kind: &Kind, object: Arc<Object>) -> Arc<Object> {
        if kind.holds_data() && object.size() > LARGE_BODY_BYTES { object.without_body().into() } else { object }
    }

    fn share(&self) -> Option<Arc<Share>> {
        Some(self.share.clone())
    }

    async fn owned(
        &self,
        kind: &Kind,
        owner: u64,
        ownership: Ownership,
        wanted: Wanted<'_>,
    ) -> Answer<Vec<Arc<Object>>> {
        let mut found = Vec::new();
        for informer in self.informers.for_owned(kind, ownership) {
            found.extend(self.qualified(kind, self.owned_in(&informer, owner, wanted).await).await?);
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
            caches.keep_body(full);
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
        self.api.replicas(kind, object).await
    }

    async fn token(&self, account: &Key, audience: &str) -> Answer<String> {
        self.informers.http.credentials.token(&self.api, account, audience).await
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
        let live = self.qualified(kind, self.api.get(kind, key).await.map_err(Into::into)).await?;
        match (&live, known) {
            (Some(live), _) => self.informers.host.caches.observe(kind, &live.object),
            (None, Some(known)) => self.informers.host.caches.forget(kind, key, known.uid_hash),
            (None, None) => {}
        }
        Ok(live)
    }

    async fn dry_run(&self, kind: &Kind, key: &Key, write: &Write) -> Written {
        Ok(self.api.write(kind, key, write, true).await?.map(Arc::new))
    }
}
