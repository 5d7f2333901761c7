//! A client that lays a pass's writes over a reader in place of sending them, and notes what the pass does.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;
use windlass_cluster::Live;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    children::op::Op,
    journal::Signer,
    object::owner::Owner,
    object::{
        Id, Key, Kind, Object,
        diff::merge_patch,
        selector::Selector,
        write::{ApiError, Write},
    },
    status::schema::StatusSchema,
};

use windlass_sandbox::Share;

use super::{Asked, Change, DryRun, OutsideEffect, Read, handover, simulate::simulate};
use crate::{
    client::{Answer, Found, Interest, Lookup, Outbound, Ownership, Reader, Wanted, Writer, Written},
    credentials::Credentials,
};

/// Which writes the API server works out by a dry run, with its defaults and its refusals. The others are simulated.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Validation {
    /// Changes to the content of existing objects.
    Updates,
    /// Those, and new children.
    Children,
    Everything,
}

impl Validation {
    fn includes(self, op: &Op) -> bool {
        match op {
            Op::Update { .. } | Op::Patch { .. } | Op::Repair { .. } => true,
            Op::Restore { .. } | Op::PatchStatus { .. } | Op::Scale { .. } => true,
            Op::Create { .. } | Op::Post { .. } => self != Self::Updates,
            _ => self == Self::Everything,
        }
    }
}

pub(super) struct Overlay {
    base: Arc<dyn Reader>,
    outbound: Arc<dyn Outbound>,
    validation: Validation,
    /// True if the base only pretends to send HTTP requests.
    harmless: bool,
    changes: Mutex<BTreeMap<Id, Change>>,
    consulted: Mutex<BTreeMap<Id, (Kind, Arc<Object>)>>,
    /// The managedFields that the pass would have given an object.
    managers: Mutex<BTreeMap<Id, Vec<Value>>>,
    notes: Mutex<DryRun>,
    /// Tells the caller to drop the pass where it stands.
    pub crash: Notify,
}

impl Overlay {
    pub fn new(base: Arc<impl Reader + Outbound + 'static>, validation: Validation, harmless: bool) -> Self {
        Self {
            base: base.clone(),
            outbound: base,
            validation,
            harmless,
            changes: Mutex::default(),
            consulted: Mutex::default(),
            managers: Mutex::default(),
            notes: Mutex::default(),
            crash: Notify::new(),
        }
    }

    pub fn finish(&self) -> DryRun {
        let mut changes: Vec<Change> = std::mem::take(&mut *self.changes.lock()).into_values().collect();
        changes.retain(|change| change.before.is_some() || change.after.is_some());
        if !self.notes.lock().outside.is_empty() {
            // A create that was refused leaves the journal as it was.
            changes.retain(|change| !change.is_undone());
        }
        let consulted = std::mem::take(&mut *self.consulted.lock()).into_values().collect();
        DryRun { changes, consulted, ..std::mem::take(&mut self.notes.lock()) }
    }

    /// The outer option says whether the pass has changed it.
    fn staged(&self, kind: &Kind, key: &Key) -> Option<Option<Arc<Object>>> {
        self.changes.lock().get(&Id::new(kind, key)).map(|change| change.after.clone())
    }

    fn consult<'a>(&self, kind: &Kind, objects: impl IntoIterator<Item = &'a Arc<Object>>) {
        let mut consulted = self.consulted.lock();
        let hold = |object: &Object| self.base.share().inspect(|share| share.add(object.size()));
        for object in objects {
            let known = consulted.entry(Id::new(kind, &object.key)).or_insert_with(|| {
                hold(object);
                (kind.clone(), object.clone())
            });
            if object.full {
                if !known.1.full {
                    hold(object);
                }
                known.1 = object.clone();
            }
        }
    }

    /// Only commands show what a pass was given. Under a memory budget, a copy of every answer would escape it.
    fn note_input(&self, note: impl FnOnce(&mut DryRun)) {
        if self.base.share().is_none() {
            note(&mut self.notes.lock());
        }
    }

    fn noted<T>(&self, kind: &Kind, key: Option<&Key>, answer: Answer<T>) -> Answer<T> {
        answer.inspect_err(|why| self.notes.lock().unreadable.push((kind.clone(), key.cloned(), why.clone())))
    }

    fn one(&self, kind: &Kind, key: &Key, from_base: Option<Arc<Object>>) -> Option<Arc<Object>> {
        self.consult(kind, &from_base);
        self.staged(kind, key).unwrap_or(from_base)
    }

    fn many(&self, kind: &Kind, mut found: Vec<Arc<Object>>, belongs: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
        self.consult(kind, &found);
        let changes = self.changes.lock();
        found.retain(|object| !changes.contains_key(&Id::new(kind, &object.key)));
        let staged =
            changes.values().filter(|change| change.kind.same_objects(kind)).filter_map(|change| change.after.clone());
        found.extend(staged.filter(|object| belongs(object)));
        found.sort_by(|a, b| a.key.cmp(&b.key));
        found
    }

    /// What the pass took the object to be when it decided to write.
    async fn current(&self, kind: &Kind, key: &Key, op: &Op) -> Answer<Option<Arc<Object>>> {
        if let Some(staged) = self.staged(kind, key) {
            return Ok(staged);
        }
        let known = self.consulted.lock().get(&Id::new(kind, key)).map(|(_, object)| object.clone());
        match known {
            Some(object) if !self.validation.includes(op) && matches!(op, Op::Delete { .. }) => Ok(Some(object)),
            Some(object) => self.full(kind, object).await,
            None => Ok(self.fetch(kind, key, None).await?.map(|live| live.object.into())),
        }
    }

    async fn work_out(
        &self,
        kind: &Kind,
        key: &Key,
        write: &Write,
        before: Option<&Object>,
        validate: bool,
    ) -> Written {
        // A dry run cannot build on an earlier one.
        if validate && self.staged(kind, key).is_none() {
            match self.base.dry_run(kind, key, write).await {
                Err(error) if error.is(404) && before.is_none() && self.makes_namespace(key) => {}
                // A new child may refer to another that the dry run did not really create, as a Pod does to its account.
                Err(error)
                    if before.is_none() && self.validation == Validation::Children && lacks_dependency(&error) => {}
                Ok(Some(applied)) => return Ok(Some(self.handed_over(kind, write, before, applied).await)),
                answer => return answer,
            }
        }
        Ok(simulate(kind, key, before, write)?.map(Arc::new))
    }

    async fn handed_over(
        &self,
        kind: &Kind,
        write: &Write,
        before: Option<&Object>,
        applied: Arc<Object>,
    ) -> Arc<Object> {
        let entries = self.managers.lock().remove(&Id::new(kind, &applied.key));
        let (Write::Apply { manager, .. }, Some(before), Some(entries)) = (write, before, entries) else {
            return applied;
        };
        let remaining = handover::without_dropped_fields(&applied, &entries, manager);
        // Many of the dropped fields are defaults, which only the API server can put back.
        let patch = Write::Merge { body: merge_patch(&before.value(), &remaining), manager: manager.clone() };
        self.base.dry_run(kind, &applied.key, &patch).await.ok().flatten().unwrap_or(applied)
    }

    fn makes_namespace(&self, key: &Key) -> bool {
        self.changes.lock().keys().any(|id| id.kind == "Namespace" && Some(id.key.name()) == key.namespace())
    }
}

fn lacks_dependency(error: &ApiError) -> bool {
    (error.is(403) || error.is(404)) && error.message.contains("not found") && !error.message.starts_with("namespaces ")
}

#[async_trait]
impl Reader for Overlay {
    async fn get(&self, kind: &Kind, key: &Key, lookup: Lookup<'_>) -> Answer<Found> {
        let found = self.noted(kind, Some(key), self.base.get(kind, key, lookup).await).map(|found| match found {
            Found::Unmarked if self.staged(kind, key).is_none() => Found::Unmarked,
            found => self.one(kind, key, found.object()).into(),
        });
        if let Lookup::Plugin(_) = lookup {
            let answer = found.clone().map(|found| Vec::from_iter(found.object()));
            self.note_input(|notes| {
                notes.reads.push(Read { kind: kind.clone(), asked: Asked::Get(key.clone()), answer })
            });
        }
        found
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        interest: &Interest,
    ) -> Answer<Vec<Arc<Object>>> {
        let belongs =
            |object: &Object| (namespace.is_none() || object.key.namespace() == namespace) && object.matches(selector);
        let answer = self
            .noted(kind, None, self.base.list(kind, namespace, selector, interest).await)
            .map(|found| self.many(kind, found, belongs));
        let asked = Asked::List { namespace: namespace.map(str::to_owned), selector: selector.clone() };
        self.note_input(|notes| notes.reads.push(Read { kind: kind.clone(), asked, answer: answer.clone() }));
        answer
    }

    async fn owned(&self, kind: &Kind, owner: u64, ownership: Ownership, _: Wanted<'_>) -> Answer<Vec<Arc<Object>>> {
        let found = self.noted(kind, None, self.base.owned(kind, owner, ownership, &|_| true).await)?;
        Ok(self.many(kind, found, |object| object.owners.contains(&owner)))
    }

    async fn full(&self, kind: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>> {
        match self.staged(kind, &object.key) {
            Some(staged) => Ok(staged),
            None => {
                let full = self.base.full(kind, object.clone()).await;
                self.noted(kind, Some(&object.key), full).inspect(|full| self.consult(kind, full))
            }
        }
    }

    async fn with_bodies(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        listed: Vec<Arc<Object>>,
    ) -> Answer<Vec<Arc<Object>>> {
        self.noted(kind, None, self.base.with_bodies(kind, namespace, selector, listed).await)
    }

    fn share(&self) -> Option<Arc<Share>> {
        self.base.share()
    }

    async fn signing_key(&self) -> Answer<Option<String>> {
        self.base.signing_key().await
    }

    /// A preview must not create the key.
    async fn journal_signer(&self, to_sign: bool) -> Answer<Signer> {
        Ok(match self.base.journal_signer(false).await? {
            Signer::NoKey if to_sign => Signer::Trusting,
            signer => signer,
        })
    }

    async fn replicas(&self, kind: &Kind, object: &Object) -> Result<i64, ApiError> {
        match self.staged(kind, &object.key) {
            Some(_) => Ok(object.field("spec")["replicas"].as_i64().unwrap_or(1)),
            None => self.base.replicas(kind, object).await,
        }
    }

    async fn token(&self, account: &Key, audience: &str) -> Answer<String> {
        let token = self.base.token(account, audience).await;
        self.notes.lock().tokens.push((account.clone(), audience.into(), token.clone().err()));
        token
    }

    fn credentials(&self) -> Option<&Credentials> {
        self.base.credentials()
    }

    async fn status_schema(&self, kind: &Kind) -> Answer<Arc<StatusSchema>> {
        self.base.status_schema(kind).await
    }

    async fn fetch(&self, kind: &Kind, key: &Key, known: Option<&Object>) -> Answer<Option<Live>> {
        match self.staged(kind, key) {
            Some(staged) => Ok(staged.map(|object| Live::from(Object::clone(&object)))),
            None => {
                let live = self.noted(kind, Some(key), self.base.fetch(kind, key, known).await)?;
                self.consult(kind, &live.as_ref().map(|live| Arc::new(live.object.clone())));
                Ok(live)
            }
        }
    }

    async fn dry_run(&self, kind: &Kind, key: &Key, write: &Write) -> Written {
        match (self.staged(kind, key), write) {
            // The server has not seen the state that the patch is for.
            (Some(staged), Write::Apply { .. }) => Ok(simulate(kind, key, staged.as_deref(), write)?.map(Arc::new)),
            _ => self.base.dry_run(kind, key, write).await,
        }
    }
}

#[async_trait]
impl Outbound for Overlay {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        let answer = if request.has_side_effects() && !self.harmless {
            self.notes.lock().withhold(&request);
            Err(Error::new(Cause::Unavailable, "a request with side effects is not sent in a preview"))
        } else {
            self.outbound.http(request.clone()).await
        };
        self.note_input(|notes| notes.calls.push((request, answer.clone())));
        if self.outbound.take_crash() {
            self.notes.lock().crashed = true;
            self.crash.notify_one();
            std::future::pending::<()>().await;
        }
        answer
    }
}

#[async_trait]
impl Writer for Overlay {
    async fn execute(&self, owner: &Owner, kind: &Kind, key: &Key, op: Op) -> Written {
        let id = Id::new(kind, key);
        let before = self.current(kind, key, &op).await?;
        if let Op::TakeFields { entries, .. } = op {
            // It changes no value, and staging it would keep the apply that follows from a dry run.
            self.managers.lock().insert(id, entries);
            return Ok(before);
        }
        if let Op::Witness { .. } = op {
            return Ok(before);
        }
        if let Op::Journal { begins: Some(key), .. } = &op {
            self.notes.lock().outside.push(OutsideEffect { creates: Some(key.clone()), request: None });
        }
        match op {
            Op::Replace { .. } => _ = self.notes.lock().replaced.insert(id.clone()),
            Op::Evict { .. } => _ = self.notes.lock().evicted.insert(id.clone()),
            _ => {}
        }
        let content = op.content_hash();
        let validate = self.validation.includes(&op);
        let write = op.into_write(owner);
        let after = self.work_out(kind, key, &write, before.as_deref(), validate).await;
        match &after {
            Ok(after) => {
                let unchanged = || Change { kind: kind.clone(), id: id.clone(), before, after: None };
                self.changes.lock().entry(id.clone()).or_insert_with(unchanged).after = after.clone();
                self.notes.lock().contents.extend(content.map(|hash| (id, hash)));
            }
            Err(error) if error.is_stale() && (before.is_some() || error.is(409)) => {}
            Err(error) => self.notes.lock().refused.push((id, write.name(), error.clone().into())),
        }
        after
    }

    async fn record(&self, _: &Owner, _: &Key, event: Value) -> Result<(), ApiError> {
        self.notes.lock().events.push(event);
        Ok(())
    }

    async fn is_recorded(&self, _: &Key) -> Answer<bool> {
        Ok(false)
    }

    fn log(&self, line: LogLine) {
        self.notes.lock().logs.push(line);
    }
}
