//! What the plugin may ask for, confined by its manifest.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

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
use windlass_sandbox::{CredentialImports, Imports, JournalImports, Share};

use super::query::{Readable, fields, list_too_large, shown};
use crate::{
    client::{Answer, Interest, Lookup, Phase, context::Context, secrets::make_room_for_call},
    heavy,
    pass::Pass,
};

const BODIES_AT_ONCE: usize = 8;
/// Of what the plugin reads: the objects, and the text on its way into the instance.
const COPIES: usize = 2;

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
    handed_over: AtomicUsize,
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
        Self {
            context,
            pass,
            reads: Mutex::new(ReadSet { hash, ..ReadSet::default() }),
            applied: Mutex::default(),
            handed_over: 0.into(),
        }
    }

    pub fn reads(&self) -> ReadSet {
        self.reads.lock().clone()
    }

    pub fn begin_status(&self, children: Vec<AppliedChild>) {
        *self.applied.lock() = Some(children);
    }

    fn interest(&self, pointers: Option<&[String]>) -> Answer<Interest> {
        let phase = if self.applied.lock().is_some() { Phase::Status } else { Phase::Desire };
        Ok(Interest { phase, fields: fields(pointers)? })
    }

    fn note_input(&self, input: impl Hash) {
        let mut reads = self.reads.lock();
        reads.hash = reads.hash.wrapping_add(quick_hash(input));
    }

    fn note_error(&self, error: &Error) {
        self.reads.lock().transient_error |= error.is_transient();
    }

    /// None if the object has gone meanwhile.
    async fn hand_over(
        &self,
        kind: &Kind,
        mut object: Arc<Object>,
        metadata_only: bool,
        interest: &Interest,
    ) -> Answer<Option<Json>> {
        let state = (object.uid_hash, object.version);
        self.reads.lock().versions.insert(object.uid_hash, object.version);
        if !metadata_only {
            match self.context.full(kind, object).await.inspect_err(|error| self.note_error(error))? {
                Some(full) => object = full,
                None => return Ok(None),
            }
        }
        heavy::pause(self.handed_over.fetch_add(object.size(), Relaxed) + object.size(), object.size()).await;
        let json = shown(&object, metadata_only, interest.fields.as_deref());
        match interest.fields {
            Some(_) => self.note_input(&json),
            None => self.note_input(state),
        }
        Ok(Some(json))
    }

    fn readable(&self) -> Readable<'_> {
        Readable { grants: &self.context.controller().reads, list: "controller's reads", scope: self.context.scope() }
    }

    /// For an answer that has grown to so many bytes.
    async fn make_room(&self, kind: &Kind, bytes: usize) -> Answer<()> {
        if bytes > self.context.spec.limits.memory_bytes {
            return Err(list_too_large(kind));
        }
        self.context.share.borrow(COPIES * bytes).await.map_err(Error::from).inspect_err(|error| self.note_error(error))
    }

    async fn children_with(&self, wanted: impl Fn(&str) -> bool + Send) -> Answer<Vec<(String, Json)>> {
        self.context.reader.follow_children();
        let mut found = self.context.children(|_| true).await.complete().inspect_err(|error| self.note_error(error))?;
        found.retain(|child| wanted(&child.mark.key) && child.mark.key != STASH_KEY);
        found.sort_by(|a, b| (&a.mark.key, &a.mark.child).cmp(&(&b.mark.key, &b.mark.child)));
        let (mut children, mut bytes, whole) = (Vec::new(), 0, self.interest(None)?);
        for child in found {
            if let Some(json) = self.hand_over(&child.kind, child.object, false, &whole).await? {
                bytes += json.len();
                self.make_room(&child.kind, bytes).await?;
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
        let interest = self.interest(query.pointers.as_deref())?;
        let found = self.context.reader.get(kind, &key, Lookup::Plugin(&interest)).await;
        match found.inspect_err(|error| self.note_error(error)).map_err(about)?.object() {
            Some(object) => self.hand_over(kind, object, query.metadata_only, &interest).await.map_err(about),
            None => Ok(None),
        }
    }

    async fn list(&self, query: &Query) -> Answer<Vec<Json>> {
        let (kind, namespace, selector) = self.readable().many(query)?;
        let (reader, interest) = (&self.context.reader, self.interest(query.pointers.as_deref())?);
        let found = match reader.list(kind, namespace.as_deref(), &selector, &interest).await {
            Ok(found) if !query.metadata_only => reader.with_bodies(kind, namespace.as_deref(), &selector, found).await,
            found => found,
        };
        let found = found.inspect_err(|error| self.note_error(error))?;
        let bodies = stream::iter(found).map(|object| self.hand_over(kind, object, query.metadata_only, &interest));
        let mut bodies = bodies.buffered(BODIES_AT_ONCE);
        let mut all = Vec::new();
        let mut bytes = 0;
        while let Some(json) = bodies.try_next().await? {
            bytes += json.as_ref().map_or(0, |json| json.len());
            self.make_room(kind, bytes).await?;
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

    async fn outcome_object(&self, index: usize, pointers: Option<&[String]>) -> Answer<Option<Json>> {
        let child = self.applied.lock().as_ref().and_then(|children| children.get(index).cloned());
        let Some(child) = child else { return Ok(None) };
        let (Some(object), interest) = (child.object?, self.interest(pointers)?) else { return Ok(None) };
        self.hand_over(&child.kind, self.context.reader.follow(&child.kind, object, &interest), false, &interest).await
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
        make_room_for_call(&self.context.share, &request, answer.as_ref().ok()).await?;
        self.context.note_call(&request, answer.as_ref().ok());
        self.note_input(answer.as_ref().ok().map(|response| (response.status, &response.body)));
        answer.map_err(|error| Error::new(error.cause, self.context.mask(&error.message)))
    }

    fn share(&self) -> Arc<Share> {
        self.context.share.clone()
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
