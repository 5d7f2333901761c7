//! What the plugin may ask for, confined by its manifest.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse, Json, LogLine, Query},
    },
    mask::Masker,
    object::{Key, Kind, Object, quick_hash, selector::Selector},
    text::{cut, is_object_name},
};
use windlass_sandbox::Imports;

use super::{Pass, children::OutcomeObject};
use crate::{
    revision::ControllerSpec,
    world::{Answer, Phase},
};

const BODIES_AT_ONCE: usize = 8;

/// What has passed through this pass.
pub(super) struct Seen {
    phase: Phase,
    inputs: u64,
    /// By incarnation: the version of each object that the plugin was given.
    versions: HashMap<u64, u64>,
    /// A read failed in a way that no later event is sure to follow.
    doubt: bool,
    /// Parsed only if there is a message to redact.
    unlearnt_secrets: Vec<Json>,
    masker: Masker,
    pub outcome_objects: Vec<OutcomeObject>,
}

impl Seen {
    pub fn new(spec: &ControllerSpec, parent: &Object) -> Self {
        // Annotations are left out: they are how people and tools ask for one more pass.
        let content = parent.generation.map_or(parent.version, |generation| generation as u64);
        let revision = (spec.revision.plugin.digest(), spec.revision.settings.json());
        let is_secret = spec.controller().parent.is("", "Secret");
        Self {
            phase: Phase::Desire,
            inputs: quick_hash((revision, content, parent.labels_json())),
            versions: HashMap::new(),
            doubt: false,
            unlearnt_secrets: is_secret.then(|| parent.json().clone()).into_iter().collect(),
            masker: Masker::default(),
            outcome_objects: Vec::new(),
        }
    }

    pub fn saw_earlier_state_of(&self, object: &Object) -> bool {
        self.versions.get(&object.uid_hash).is_some_and(|version| *version < object.version)
    }

    pub fn has_doubt(&self) -> bool {
        self.doubt
    }
}

impl Pass {
    pub(super) fn end_desire(&self) {
        let (mut seen, mut memory) = (self.seen.lock(), self.memory.lock());
        seen.phase = Phase::Status;
        memory.same_inputs = std::mem::replace(&mut memory.inputs, seen.inputs) == seen.inputs;
    }

    pub(super) fn note_secret(&self, kind: &Kind, json: impl FnOnce() -> Json) {
        if kind.is("", "Secret") {
            self.seen.lock().unlearnt_secrets.push(json());
        }
    }

    pub(super) fn redact(&self, text: &str) -> String {
        let seen = &mut *self.seen.lock();
        for secret in seen.unlearnt_secrets.drain(..) {
            seen.masker.learn(&serde_json::from_str::<Value>(&secret).unwrap_or_default());
        }
        seen.masker.redact(text)
    }

    fn note_input(&self, input: impl std::hash::Hash) {
        let mut seen = self.seen.lock();
        seen.inputs = seen.inputs.wrapping_add(quick_hash(input));
    }

    fn note_failure(&self, failure: &Error) {
        self.seen.lock().doubt |= matches!(failure.cause, Cause::Unavailable | Cause::TimedOut);
    }

    /// None if the object has gone meanwhile.
    async fn hand_over(&self, kind: &Kind, object: Arc<Object>, metadata_only: bool) -> Answer<Option<Json>> {
        self.note_input((object.uid_hash, object.version));
        self.seen.lock().versions.insert(object.uid_hash, object.version);
        if metadata_only {
            return Ok(Some(object.metadata_json()));
        }
        let whole = self.world.full(kind, object).await.inspect_err(|why| self.note_failure(why))?;
        let json = whole.map(|whole| whole.json().clone());
        json.iter().for_each(|json| self.note_secret(kind, || json.clone()));
        Ok(json)
    }

    fn resolve(&self, query: &Query) -> Answer<(&Kind, Option<String>)> {
        self.reach().resolve(
            self.controller().reads.iter(),
            "reads",
            (&query.api_version, &query.kind),
            &query.namespaces,
        )
    }

    async fn children_with(&self, wanted: impl Fn(&str) -> bool + Send) -> Answer<Vec<(String, Json)>> {
        let mut found = self.marked_children(|_| true).await.complete().inspect_err(|why| self.note_failure(why))?;
        found.retain(|child| wanted(&child.mark.key));
        found.sort_by(|a, b| (&a.mark.key, &a.mark.child).cmp(&(&b.mark.key, &b.mark.child)));
        let mut children = Vec::new();
        for child in found {
            children.extend(self.hand_over(child.kind, child.object, false).await?.map(|json| (child.mark.key, json)));
        }
        Ok(children)
    }
}

#[async_trait]
impl Imports for Pass {
    async fn get(&self, query: &Query, name: &str) -> Answer<Option<Json>> {
        let (kind, namespace) = self.resolve(query)?;
        if !is_object_name(name) {
            return Err(Error::invalid(format!("{:?} is not the name of a {}", cut(name, 100), kind.kind)));
        }
        if query.labels.is_some() || (kind.namespaced && namespace.is_none()) {
            return Err(Error::invalid(format!("to get a {}, give one namespace and no selector", kind.kind)));
        }
        let (key, phase) = (Key::new(&namespace.unwrap_or_default(), name), self.seen.lock().phase);
        let about = |why: Error| why.about(format_args!("{} {key}", kind.kind));
        match self.world.get(kind, &key, phase).await.inspect_err(|why| self.note_failure(why)).map_err(about)? {
            Some(object) => self.hand_over(kind, object, query.metadata_only).await.map_err(about),
            None => Ok(None),
        }
    }

    async fn list(&self, query: &Query) -> Answer<Vec<Json>> {
        let (kind, namespace) = self.resolve(query)?;
        let selector = query.labels.as_deref().unwrap_or_default().parse::<Selector>();
        let selector = selector.map_err(|error| Error::invalid(error.to_string()))?;
        let phase = self.seen.lock().phase;
        let found = self
            .world
            .list(kind, namespace.as_deref(), &selector, phase)
            .await
            .inspect_err(|why| self.note_failure(why))?;
        let mut room = self.spec.limits.memory_bytes;
        let take = |mut all: Vec<Json>, json: Option<Json>| {
            let left = room.checked_sub(json.as_ref().map_or(0, |json| json.len()));
            room = left.unwrap_or(0);
            all.extend(json);
            let message = "the list is larger than the plugin's memory; select by label, or read only metadata";
            std::future::ready(left.map(|_| all).ok_or_else(|| Error::new(Cause::TooLarge, message).about(kind)))
        };
        let bodies = stream::iter(found).map(|object| self.hand_over(kind, object, query.metadata_only));
        bodies.buffered(BODIES_AT_ONCE).try_fold(Vec::new(), take).await
    }

    async fn child(&self, key: &str) -> Answer<Option<Json>> {
        Ok(self.children_with(|other| other == key).await?.into_iter().next().map(|(_, json)| json))
    }

    async fn children(&self) -> Answer<Vec<(String, Json)>> {
        self.children_with(|_| true).await
    }

    async fn outcome_object(&self, index: usize) -> Answer<Option<Json>> {
        let known = self.seen.lock().outcome_objects.get(index).cloned();
        match known.unwrap_or(Ok(None))? {
            Some((kind, object)) => self.hand_over(&kind, object, false).await,
            None => Ok(None),
        }
    }

    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        let answer = self.world.http(request).await.map_err(|why| self.redacted(why));
        self.note_input(answer.as_ref().ok().map(|response| (response.status, &response.body)));
        answer
    }

    fn log(&self, line: LogLine) {
        let fields = line.fields.iter().map(|(name, value)| (self.redact(name), self.redact(value))).collect();
        self.world.log(LogLine { level: line.level, message: self.redact(&line.message), fields });
    }
}
