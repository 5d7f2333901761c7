//! What the plugin may ask for, confined by its manifest.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use windlass_core::{
    abi::{
        error::Error,
        guest::{HttpRequest, HttpResponse, Json, LogLine, Query},
    },
    children::result::AppliedChild,
    journal::may_have_had_effect,
    object::{Kind, Object, mark::STASH_KEY, quick_hash},
};
use windlass_sandbox::{CredentialImports, Imports, JournalImports};

use super::query::{Readable, list_too_large};
use crate::{
    client::{Answer, Lookup, Phase, context::Context},
    pass::Pass,
};

const BODIES_AT_ONCE: usize = 8;

/// What the plugin has been given.
#[derive(Clone, Default)]
pub(crate) struct ReadSet {
    /// A hash of all of it.
    pub hash: u64,
    /// The resourceVersion of each object, by the hash of its UID.
    versions: HashMap<u64, u64>,
    /// A read failed in a way that no watch event is sure to follow.
    pub transient_error: bool,
    /// An HTTP request with side effects has been sent.
    pub side_effects: bool,
}

impl ReadSet {
    pub fn has_earlier_state_of(&self, object: &Object) -> bool {
        self.versions.get(&object.uid_hash).is_some_and(|version| *version < object.version)
    }
}

pub(super) struct HostImports {
    context: Arc<Context>,
    pass: Arc<Pass>,
    reads: Mutex<ReadSet>,
    /// Set once `status` is called.
    applied: Mutex<Option<Vec<AppliedChild>>>,
}

impl HostImports {
    pub fn new(pass: Arc<Pass>, parent: &Object) -> Self {
        let context = pass.context.clone();
        // Annotations are left out, because they are how people and tools ask for one more pass.
        let content = parent.generation.map_or(parent.version, |generation| generation as u64);
        let revision = &context.spec.revision;
        let hash = quick_hash((revision.plugin.digest(), revision.settings.json(), content, parent.labels_json()));
        Self { context, pass, reads: Mutex::new(ReadSet { hash, ..ReadSet::default() }), applied: Mutex::default() }
    }

    pub fn reads(&self) -> ReadSet {
        self.reads.lock().clone()
    }

    pub fn begin_status(&self, children: Vec<AppliedChild>) {
        *self.applied.lock() = Some(children);
    }

    fn phase(&self) -> Phase {
        if self.applied.lock().is_some() { Phase::Status } else { Phase::Desire }
    }

    fn note_input(&self, input: impl Hash) {
        let mut reads = self.reads.lock();
        reads.hash = reads.hash.wrapping_add(quick_hash(input));
    }

    fn note_error(&self, error: &Error) {
        self.reads.lock().transient_error |= error.is_transient();
    }

    /// None if the object has gone meanwhile.
    async fn hand_over(&self, kind: &Kind, object: Arc<Object>, metadata_only: bool) -> Answer<Option<Json>> {
        self.note_input((object.uid_hash, object.version));
        self.reads.lock().versions.insert(object.uid_hash, object.version);
        if metadata_only {
            return Ok(Some(object.metadata_json()));
        }
        let full = self.context.full(kind, object).await.inspect_err(|error| self.note_error(error))?;
        Ok(full.map(|full| full.json().clone()))
    }

    fn readable(&self) -> Readable<'_> {
        Readable { grants: &self.context.controller().reads, list: "controller's reads", scope: self.context.scope() }
    }

    async fn children_with(&self, wanted: impl Fn(&str) -> bool + Send) -> Answer<Vec<(String, Json)>> {
        let mut found = self.context.children(|_| true).await.complete().inspect_err(|error| self.note_error(error))?;
        found.retain(|child| wanted(&child.mark.key) && child.mark.key != STASH_KEY);
        found.sort_by(|a, b| (&a.mark.key, &a.mark.child).cmp(&(&b.mark.key, &b.mark.child)));
        let mut children = Vec::new();
        for child in found {
            if let Some(json) = self.hand_over(&child.kind, child.object, false).await? {
                children.push((child.mark.key, json));
            }
        }
        Ok(children)
    }
}

#[async_trait]
impl Imports for HostImports {
    async fn get(&self, query: &Query, name: &str) -> Answer<Option<Json>> {
        let (kind, key) = self.readable().one(query, name)?;
        let about = |error: Error| error.about(format_args!("{} {key}", kind.kind));
        let found = self.context.reader.get(kind, &key, Lookup::Plugin(self.phase())).await;
        match found.inspect_err(|error| self.note_error(error)).map_err(about)?.object() {
            Some(object) => self.hand_over(kind, object, query.metadata_only).await.map_err(about),
            None => Ok(None),
        }
    }

    async fn list(&self, query: &Query) -> Answer<Vec<Json>> {
        let (kind, namespace, selector) = self.readable().many(query)?;
        let found = self.context.reader.list(kind, namespace.as_deref(), &selector, self.phase()).await;
        let found = found.inspect_err(|error| self.note_error(error))?;
        let bodies = stream::iter(found).map(|object| self.hand_over(kind, object, query.metadata_only));
        let mut bodies = bodies.buffered(BODIES_AT_ONCE);
        let mut all = Vec::new();
        let mut bytes = 0;
        while let Some(json) = bodies.try_next().await? {
            bytes += json.as_ref().map_or(0, |json| json.len());
            if bytes > self.context.spec.limits.memory_bytes {
                return Err(list_too_large(kind));
            }
            all.extend(json);
        }
        Ok(all)
    }

    async fn child(&self, key: &str) -> Answer<Option<Json>> {
        Ok(self.children_with(|other| other == key).await?.into_iter().next().map(|(_, json)| json))
    }

    async fn children(&self) -> Answer<Vec<(String, Json)>> {
        self.children_with(|_| true).await
    }

    async fn outcome_object(&self, index: usize) -> Answer<Option<Json>> {
        let child = self.applied.lock().as_ref().and_then(|children| children.get(index).cloned());
        let Some(child) = child else { return Ok(None) };
        match child.object? {
            Some(object) => self.hand_over(&child.kind, object, false).await,
            None => Ok(None),
        }
    }

    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        if request.has_side_effects() {
            self.pass.check_not_late()?;
            self.reads.lock().side_effects = true;
        }
        let answer = self.context.writer.http(request.clone()).await;
        if request.has_side_effects() && may_have_had_effect(&answer) {
            self.pass.note_effect();
        }
        self.context.note_call(&request, answer.as_ref().ok());
        self.note_input(answer.as_ref().ok().map(|response| (response.status, &response.body)));
        answer.map_err(|error| Error::new(error.cause, self.context.mask(&error.message)))
    }

    fn journal(&self) -> Answer<&dyn JournalImports> {
        Ok(&*self.pass)
    }

    fn credentials(&self) -> Answer<&dyn CredentialImports> {
        Ok(&*self.context)
    }

    fn log(&self, line: LogLine) {
        let mask = |text: &str| self.context.mask(text);
        let fields = line.fields.iter().map(|(name, value)| (mask(name), mask(value))).collect();
        self.context.writer.log(LogLine { level: line.level, message: mask(&line.message), fields });
    }
}
