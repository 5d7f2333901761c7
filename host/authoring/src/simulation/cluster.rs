//! A cluster of objects in memory. It never changes during a pass: the dry run's overlay holds the writes.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use windlass_core::{
    abi::guest::{HttpRequest, HttpResponse},
    object::{Id, Key, Kind, Object, selector::Selector, write::Write},
    status::schema::StatusSchema,
};
use windlass_engine::{
    Answer, Found, Interest, Live, Lookup, Outbound, Ownership, Reader, Wanted, Written,
    preview::{Change, simulate},
};

use super::injection::Injection;

pub(super) struct Cluster {
    objects: RwLock<BTreeMap<Id, Arc<Object>>>,
    /// These give parents their status schemas. A kind without a CRD keeps any status.
    crds: Vec<Value>,
    pub injection: Mutex<Injection>,
}

impl Cluster {
    pub fn new(crds: Vec<Value>) -> Self {
        Self { objects: RwLock::default(), crds, injection: Mutex::default() }
    }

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

    pub fn one(&self, kind: &Kind, key: &Key) -> Answer<Option<Arc<Object>>> {
        self.injection.lock().read_error(&kind.kind, Some(key)).map_or(Ok(()), Err)?;
        Ok(self.objects.read().get(&Id::new(kind, key)).cloned())
    }

    pub fn matching(&self, kind: &Kind, namespace: Option<&str>, selector: &Selector) -> Answer<Vec<Arc<Object>>> {
        self.many(kind, |object| {
            (namespace.is_none() || object.key.namespace() == namespace) && object.matches(selector)
        })
    }

    fn many(&self, kind: &Kind, wanted: impl Fn(&Object) -> bool) -> Answer<Vec<Arc<Object>>> {
        self.injection.lock().read_error(&kind.kind, None).map_or(Ok(()), Err)?;
        Ok(self.select(kind, wanted))
    }
}

#[async_trait]
impl Reader for Cluster {
    async fn get(&self, kind: &Kind, key: &Key, _: Lookup<'_>) -> Answer<Found> {
        Ok(self.one(kind, key)?.into())
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        _: &Interest,
    ) -> Answer<Vec<Arc<Object>>> {
        self.matching(kind, namespace, selector)
    }

    async fn owned(&self, kind: &Kind, owner: u64, _: Ownership, _: Wanted<'_>) -> Answer<Vec<Arc<Object>>> {
        self.many(kind, |object| object.owners.contains(&owner))
    }

    async fn full(&self, _: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>> {
        Ok(Some(object))
    }

    /// A stand-in that tells an expectation whose token it is.
    async fn token(&self, account: &Key, audience: &str) -> Answer<String> {
        Ok(format!("token.{}.{audience}", account.name()))
    }

    async fn status_schema(&self, kind: &Kind) -> Answer<Arc<StatusSchema>> {
        let crd = self.crds.iter().find(|crd| crd["metadata"]["name"] == kind.resource());
        Ok(crd.and_then(|crd| StatusSchema::from_crd(crd, kind.version())).unwrap_or_else(StatusSchema::open).into())
    }

    async fn fetch(&self, kind: &Kind, key: &Key, _: Option<&Object>) -> Answer<Option<Live>> {
        Ok(self.one(kind, key)?.map(|object| Object::clone(&object).into()))
    }

    async fn dry_run(&self, kind: &Kind, key: &Key, write: &Write) -> Written {
        self.injection.lock().write_error(&Id::new(kind, key), write.name()).map_or(Ok(()), Err)?;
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
impl Outbound for Cluster {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        self.injection.lock().answer(&request)
    }

    fn take_crash(&self) -> bool {
        std::mem::take(&mut self.injection.lock().crashes)
    }
}
