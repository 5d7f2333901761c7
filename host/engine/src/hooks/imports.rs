//! What a hook may ask for, confined by its manifest.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use windlass_core::{
    abi::{
        admission::Review,
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse, Json, LogLine, Query},
    },
    object::{Key, Kind, Object},
    plugin::{manifest::Hook, scope::PassScope},
};
use windlass_sandbox::{Imports, Share};

use super::Hooks;
use crate::{
    client::{
        Answer,
        secrets::{Secrets, make_room_for_call},
    },
    guest::query::{Readable, fields, list_too_large, shown},
    heavy,
};

pub(super) struct HookImports {
    hooks: Hooks,
    /// With the object under review. None for a conversion, which must work before anything can be read.
    admission: Option<(Hook, Key)>,
    secrets: Mutex<Secrets>,
    share: Arc<Share>,
}

fn not_for_hooks<T>(why: &str) -> Answer<T> {
    Err(Error::new(Cause::NotDeclared, why))
}

impl HookImports {
    pub fn for_conversion(hooks: &Hooks) -> Self {
        let share = Share::for_hook(&hooks.revision.manifest().name);
        Self { hooks: hooks.clone(), share, admission: None, secrets: Mutex::default() }
    }

    pub fn for_admission(hooks: &Hooks, hook: &Hook, key: Key, review: &Review) -> Self {
        let imports = Self { admission: Some((hook.clone(), key)), ..Self::for_conversion(hooks) };
        imports.secrets.lock().masker.learn_credentials(hooks.revision.settings.value());
        for json in review.old_object.iter().chain([&review.object]) {
            imports.note_secret(&hook.resource, json);
        }
        imports
    }

    fn note_secret(&self, kind: &Kind, json: &Json) {
        if kind.is("", "Secret") {
            self.secrets.lock().note(json.clone(), &self.share);
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.lock().mask(text, None)
    }

    fn readable(&self) -> Answer<Readable<'_>> {
        let Some((hook, key)) = &self.admission else { return not_for_hooks("a conversion cannot read the cluster") };
        let scope = PassScope { parent: key, settings: &self.hooks.revision.settings };
        Ok(Readable { grants: &hook.reads, list: "hook's reads", scope })
    }

    async fn hand_over(&self, kind: &Kind, object: Arc<Object>, query: &Query) -> Answer<Option<Json>> {
        let fields = fields(query.pointers.as_deref())?;
        let object = match query.metadata_only {
            true => Some(object),
            false => self.hooks.client.full(kind, object).await?.inspect(|full| self.note_secret(kind, full.json())),
        };
        Ok(object.map(|object| shown(&object, query.metadata_only, fields.as_deref())))
    }
}

#[async_trait]
impl Imports for HookImports {
    async fn get(&self, query: &Query, name: &str) -> Answer<Option<Json>> {
        let (kind, key) = self.readable()?.one(query, name)?;
        let about = |error: Error| error.about(format_args!("{} {key}", kind.kind));
        match self.hooks.client.get(kind, &key, query.live).await.map_err(about)? {
            Some(object) => self.hand_over(kind, object, query).await.map_err(about),
            None => Ok(None),
        }
    }

    async fn list(&self, query: &Query) -> Answer<Vec<Json>> {
        let (kind, namespace, selector) = self.readable()?.many(query)?;
        let mut all = Vec::new();
        let mut bytes = 0;
        for object in self.hooks.client.list(kind, namespace.as_deref(), &selector, query.live, &self.share).await? {
            let Some(json) = self.hand_over(kind, object, query).await? else { continue };
            bytes += json.len();
            if bytes > self.hooks.policy.limits.memory_bytes {
                return Err(list_too_large(kind));
            }
            self.share.borrow(2 * bytes).await?;
            heavy::pause(bytes, json.len()).await;
            all.push(json);
        }
        Ok(all)
    }

    async fn child(&self, _: &str) -> Answer<Option<Json>> {
        not_for_hooks("a hook has no children")
    }

    async fn children(&self) -> Answer<Vec<(String, Json)>> {
        not_for_hooks("a hook has no children")
    }

    async fn outcome_object(&self, _: usize, _: Option<&[String]>) -> Answer<Option<Json>> {
        Ok(None)
    }

    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        if self.admission.is_none() || request.has_side_effects() {
            return not_for_hooks("only an admission hook may send HTTP requests, and only those without side effects");
        }
        let answer = self.hooks.client.http(request.clone()).await;
        make_room_for_call(&self.share, &request, answer.as_ref().ok()).await?;
        self.secrets.lock().note_call(&request, answer.as_ref().ok());
        answer.map_err(|error| Error::new(error.cause, self.mask(&error.message)))
    }

    fn share(&self) -> Arc<Share> {
        self.share.clone()
    }

    fn log(&self, line: LogLine) {
        let fields = line.fields.iter().map(|(name, value)| (self.mask(name), self.mask(value))).collect();
        self.hooks.client.log(LogLine { level: line.level, message: self.mask(&line.message), fields });
    }
}
