//! A cluster of objects in memory. It never changes during a pass: an `Overlay` over it holds the writes.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::RwLock;
use serde_json::Value;
use windlass_cluster::Live;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse},
    },
    object::{
        Id, Key, Kind, Object,
        selector::Selector,
        write::{ApiError, Write},
    },
    status::schema::StatusSchema,
};

use super::{Change, simulate::simulate};
use crate::client::{Answer, Found, Lookup, Outbound, Ownership, Phase, Reader, Written};

type Hook<I, O> = Box<dyn Fn(I) -> O + Send + Sync>;

pub struct Offline {
    objects: RwLock<BTreeMap<Id, Arc<Object>>>,
    /// Give parents their status schemas. A kind without one keeps any status.
    pub crds: Vec<Value>,
    pub answer_http: Hook<HttpRequest, Answer<HttpResponse>>,
    /// Asked before each read; the key is none for a list.
    pub fail_read: Hook<(Kind, Option<Key>), Option<Error>>,
    /// Asked before each write.
    pub fail_write: Hook<(Id, Write), Option<ApiError>>,
}

impl Default for Offline {
    fn default() -> Self {
        Self {
            objects: RwLock::default(),
            crds: Vec::new(),
            answer_http: Box::new(|request| {
                Err(Error::new(Cause::Unavailable, format!("{} is not called offline", request.url)))
            }),
            fail_read: Box::new(|_| None),
            fail_write: Box::new(|_| None),
        }
    }
}

impl Offline {
    /// The object needs a UID, and a resourceVersion that is a number.
    pub fn insert(&self, kind: &Kind, object: Object) {
        self.objects.write().insert(Id::new(kind, &object.key), object.into());
    }

    pub fn absorb(&self, changes: &[Change]) {
        let mut objects = self.objects.write();
        for change in changes {
            match change.after.clone().filter(|after| !after.terminating || !after.meta().finalizers.is_empty()) {
                Some(after) => objects.insert(change.id.clone(), after),
                None => objects.remove(&change.id),
            };
        }
    }

    pub fn all_of(&self, kind: &Kind) -> Vec<Arc<Object>> {
        self.select(kind, |_| true)
    }

    pub fn find(&self, id: &Id) -> Option<Arc<Object>> {
        self.objects.read().get(id).cloned()
    }

    fn select(&self, kind: &Kind, wanted: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
        let objects = self.objects.read();
        let from_first = objects.range(Id::new(kind, &Key::new("", ""))..);
        let of_kind = from_first.take_while(|(id, _)| kind.is(&id.group, &id.kind)).map(|(_, object)| object);
        of_kind.filter(|object| wanted(object)).cloned().collect()
    }

    fn one(&self, kind: &Kind, key: &Key) -> Answer<Option<Arc<Object>>> {
        (self.fail_read)((kind.clone(), Some(key.clone()))).map_or(Ok(()), Err)?;
        Ok(self.objects.read().get(&Id::new(kind, key)).cloned())
    }

    fn many(&self, kind: &Kind, wanted: impl Fn(&Object) -> bool) -> Answer<Vec<Arc<Object>>> {
        (self.fail_read)((kind.clone(), None)).map_or(Ok(()), Err)?;
        Ok(self.select(kind, wanted))
    }
}

#[async_trait]
impl Reader for Offline {
    async fn get(&self, kind: &Kind, key: &Key, _: Lookup) -> Answer<Found> {
        Ok(self.one(kind, key)?.into())
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        _: Phase,
    ) -> Answer<Vec<Arc<Object>>> {
        self.many(kind, |object| {
            (namespace.is_none() || object.key.namespace() == namespace) && object.matches(selector)
        })
    }

    async fn owned(&self, kind: &Kind, owner: u64, _: Ownership) -> Answer<Vec<Arc<Object>>> {
        self.many(kind, |object| object.owners.contains(&owner))
    }

    async fn full(&self, _: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>> {
        Ok(Some(object))
    }

    async fn status_schema(&self, kind: &Kind) -> Answer<Arc<StatusSchema>> {
        let crd = self.crds.iter().find(|crd| crd["metadata"]["name"] == kind.resource());
        Ok(crd.and_then(|crd| StatusSchema::from_crd(crd, kind.version())).unwrap_or_else(StatusSchema::open).into())
    }

    async fn fetch(&self, kind: &Kind, key: &Key, _: Option<&Object>) -> Answer<Option<Live>> {
        Ok(self.one(kind, key)?.map(|object| Object::clone(&object).into()))
    }

    async fn dry_run(&self, kind: &Kind, key: &Key, write: &Write) -> Written {
        (self.fail_write)((Id::new(kind, key), write.clone())).map_or(Ok(()), Err)?;
        let existing = self.objects.read().get(&Id::new(kind, key)).cloned();
        if let (Write::Delete { .. }, Some(held)) =
            (write, existing.as_ref().filter(|it| !it.meta().finalizers.is_empty()))
        {
            let mut value = held.value_with_fields();
            value["metadata"]["deletionTimestamp"] = jiff::Timestamp::UNIX_EPOCH.to_string().into();
            return Ok(Object::from_value(&value, kind).ok().map(Arc::new));
        }
        Ok(simulate(kind, key, existing.as_deref(), write)?.map(Arc::new))
    }
}

#[async_trait]
impl Outbound for Offline {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        (self.answer_http)(request)
    }
}
