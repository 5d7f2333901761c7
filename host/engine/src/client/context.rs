//! A client that acts for one parent: it finds what the parent owns, and knows the Secrets that have passed through it.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;
use parking_lot::Mutex;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse, Json},
    },
    children::{op::Op, result::OwnedChild},
    mask::MASK,
    object::{
        Id, Key, Kind, Object,
        owner::{Claim, Owner},
    },
    plugin::{
        manifest::{Controller, Grant},
        scope::PassScope,
    },
};

use windlass_sandbox::Share;

use super::{
    secrets::Secrets,
    traits::{Answer, Client, Ownership, Reader, Writer, Written},
};
use crate::revision::ControllerSpec;

/// A shorter one could be a piece of a body's JSON by chance.
const SHORTEST_CREDENTIAL: usize = 8;

pub(crate) struct Context {
    pub reader: Arc<dyn Reader>,
    pub writer: Arc<dyn Writer>,
    pub spec: Arc<ControllerSpec>,
    pub owner: Owner,
    /// What the host holds for the pass counts against this.
    pub share: Arc<Share>,
    secrets: Mutex<Secrets>,
    /// The tokens, logins and client keys that the plugin has handled.
    credentials: Mutex<Vec<String>>,
}

pub(crate) struct Listed<T> {
    pub found: Vec<T>,
    /// Set if a kind could not be listed, so that there may be more.
    pub error: Option<Error>,
}

impl<T> Listed<T> {
    pub fn complete(self) -> Answer<Vec<T>> {
        self.error.map_or(Ok(self.found), Err)
    }
}

impl Context {
    pub fn new(Client { reader, writer }: Client, spec: Arc<ControllerSpec>, parent: &Object) -> Self {
        let controller = spec.controller();
        let owner =
            Owner::new(spec.plugin_name(), &controller.name, &controller.parent, &parent.key, &parent.meta().uid);
        let mut secrets = Secrets::default();
        secrets.masker.learn_credentials(spec.revision.settings.value());
        let share = reader.share().unwrap_or_else(|| Share::for_pass(spec.plugin_name()));
        // The parent as it was, as it is after a write, and as it is parsed.
        share.add(3 * parent.size());
        let context =
            Self { reader, writer, spec, owner, share, secrets: secrets.into(), credentials: Mutex::default() };
        context.note_secret(&context.controller().parent, || parent.json().clone());
        context
    }

    pub fn controller(&self) -> &Controller {
        self.spec.controller()
    }

    pub fn scope(&self) -> PassScope<'_> {
        PassScope { parent: &self.owner.parent.key, settings: &self.spec.revision.settings }
    }

    pub fn owns(&self, id: &Id, object: &Object) -> bool {
        matches!(self.owner.claim(id, object.meta()), Claim::Ours(_))
    }

    pub async fn execute(&self, kind: &Kind, key: &Key, op: Op) -> Written {
        let (written, warnings) =
            windlass_cluster::collect_warnings(self.writer.execute(&self.owner, kind, key, op)).await;
        for warning in warnings {
            tracing::warn!(kind = kind.kind, object = %key, warning = self.mask(&warning), "the API server warns");
        }
        written
    }

    /// A live read.
    pub async fn fetch(&self, kind: &Kind, key: &Key, known: Option<&Object>) -> Answer<Option<Arc<Object>>> {
        Ok(self.reader.fetch(kind, key, known).await?.map(|live| live.object.into()))
    }

    /// The object with its body, or none if it has gone meanwhile.
    pub async fn full(&self, kind: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>> {
        let full = self.reader.full(kind, object).await?;
        if let Some(full) = &full {
            self.note_secret(kind, || full.json().clone());
        }
        Ok(full)
    }

    pub fn note_secret(&self, kind: &Kind, json: impl FnOnce() -> Json) {
        if kind.is("", "Secret") {
            self.secrets.lock().note(json(), &self.share);
        }
    }

    pub fn note_call(&self, request: &HttpRequest, response: Option<&HttpResponse>) {
        self.secrets.lock().note_call(request, response);
        if let Some(certificate) = &request.client_certificate {
            self.note_credential(certificate.key.trim());
        }
    }

    pub fn note_credential(&self, value: &str) {
        let mut credentials = self.credentials.lock();
        if !credentials.iter().any(|known| known == value) {
            credentials.push(value.into());
            self.secrets.lock().masker.learn(value);
        }
    }

    pub fn credentials(&self) -> Vec<String> {
        self.credentials.lock().clone()
    }

    /// A status body may show a part of a Secret on purpose, but never a token, a login or a client key.
    pub fn mask_body(&self, body: &mut String) {
        for credential in self.credentials.lock().iter().filter(|it| it.len() >= SHORTEST_CREDENTIAL) {
            let quoted = serde_json::Value::from(credential.as_str()).to_string();
            *body = body.replace(&quoted[1..quoted.len() - 1], MASK);
        }
    }

    pub fn mask(&self, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        self.secrets.lock().mask(text, Some(self.owner.parent.key.name()))
    }

    /// The objects that carry this parent's mark. Only the `wanted` ones are unpacked.
    pub async fn children(&self, wanted: impl Fn(&Id) -> bool + Send + Sync) -> Listed<OwnedChild> {
        let controller = self.controller();
        self.marked(controller.writes.iter().chain(&controller.retired).collect(), wanted).await
    }

    pub async fn children_of_kind(
        &self,
        kind: &Kind,
        wanted: impl Fn(&Id) -> bool + Send + Sync,
    ) -> Listed<OwnedChild> {
        self.marked(self.controller().writes.iter().filter(|grant| grant.resource == *kind).collect(), wanted).await
    }

    async fn marked(&self, grants: Vec<&Grant>, wanted: impl Fn(&Id) -> bool + Send + Sync) -> Listed<OwnedChild> {
        let Listed { found, error } = self.owned(grants, Ownership::Children, &wanted).await;
        let mut children = Vec::new();
        for (kind, id, object) in found {
            if let Claim::Ours(Some(mark)) = self.owner.claim(&id, object.meta()) {
                children.push(OwnedChild { kind: kind.clone(), mark: mark.clone(), object: object.clone() });
            }
        }
        Listed { found: children, error }
    }

    /// The objects with a patch of this parent's that is to be withdrawn one day.
    pub async fn patched(&self) -> Listed<(&Kind, Id, Arc<Object>)> {
        let mut listed = self
            .owned(
                self.controller().patches.iter().filter(|grant| grant.subresource.is_none()).collect(),
                Ownership::Patches,
                &|_| true,
            )
            .await;
        listed.found.retain(|(_, _, object)| object.has_manager(&self.owner.patch_manager(true)));
        listed
    }

    /// Gives each object once, even if its kind is declared at two versions. It looks only where the manifest reaches,
    /// because a mark that is forged elsewhere must not direct a deletion there.
    async fn owned<'a>(
        &self,
        grants: Vec<&'a Grant>,
        ownership: Ownership,
        wanted: &(dyn Fn(&Id) -> bool + Sync),
    ) -> Listed<(&'a Kind, Id, Arc<Object>)> {
        let owner = self.owner.index();
        // While the caches load, each list is a request.
        let list = |grant: &'a Grant| async move {
            let wanted = |key: &Key| wanted(&Id::new(&grant.resource, key));
            self.reader.owned(&grant.resource, owner, ownership, &wanted).await
        };
        let lists = Vec::from_iter(grants.iter().copied().map(list));
        let mut listed = Listed { found: Vec::new(), error: None };
        let mut ids = HashSet::new();
        for (grant, list) in grants.into_iter().zip(join_all(lists).await) {
            match list {
                Ok(objects) => {
                    for object in objects {
                        let id = Id::new(&grant.resource, &object.key);
                        if wanted(&id) && self.scope().covers(grant, object.key.namespace()) && ids.insert(id.clone()) {
                            listed.found.push((&grant.resource, id, object));
                        }
                    }
                }
                Err(error) if error.cause == Cause::NotInstalled => {}
                Err(error) => listed.error = listed.error.or(Some(error)),
            }
        }
        listed
    }
}
