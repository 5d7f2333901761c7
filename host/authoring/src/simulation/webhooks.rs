//! Takes a write through the plugin's conversions and hooks, as an API server would.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use windlass_core::{
    abi::{
        admission::Operation,
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    crd::controller_plugin::Policy,
    object::{Id, Key, Kind, Object, selector::Selector},
    plugin::{limits::Limits, manifest::Manifest},
    webhook::{
        request::{Request, exempt_namespaces},
        versions::Versions,
    },
};
use windlass_engine::{
    Answer, Outbound, Revision,
    hooks::{HookClient, Hooks, preview::Harm},
};
use windlass_sandbox::{Environment, Share};

use super::cluster::Cluster;

/// What became of a write that a hook or a conversion saw.
pub struct Review {
    pub id: Id,
    pub operation: Operation,
    pub refusals: Vec<String>,
    /// Why a hook or a conversion gave no answer, which refuses the write too.
    pub error: Option<String>,
    pub warnings: Vec<String>,
    pub logs: Vec<LogLine>,
    /// None for a deletion, and if the write is refused.
    pub stored: Option<Arc<Object>>,
    pub is_mutated: bool,
    pub is_converted: bool,
}

impl Review {
    pub(super) fn new(id: Id, operation: Operation) -> Self {
        Self {
            id,
            operation,
            refusals: Vec::new(),
            error: None,
            warnings: Vec::new(),
            logs: Vec::new(),
            stored: None,
            is_mutated: false,
            is_converted: false,
        }
    }

    pub fn verb(&self) -> &'static str {
        match self.operation {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
        }
    }

    /// None if the write is admitted.
    pub fn refusal(&self) -> Option<String> {
        let why = self.error.clone().or_else(|| (!self.refusals.is_empty()).then(|| self.refusals.join("; ")))?;
        Some(format!("{}: the {} is refused: {why}", self.id, self.verb()))
    }
}

/// The versions at which hooks see the objects of this kind, those of mutators first.
pub(super) fn hooked_kinds<'a>(manifest: &'a Manifest, kind: &Kind) -> Vec<&'a Kind> {
    let mut hooks = Vec::from_iter(manifest.hooks.iter().filter(|hook| hook.resource.same_objects(kind)));
    hooks.sort_by_key(|hook| hook.type_);
    let mut kinds = Vec::new();
    for hook in hooks {
        if !kinds.contains(&&hook.resource) {
            kinds.push(&hook.resource);
        }
    }
    kinds
}

pub(super) struct Webhooks {
    hooks: Hooks,
    client: Arc<Client>,
}

impl Webhooks {
    pub fn new(revision: &Revision, limits: &Limits, cluster: &Arc<Cluster>, environment: Environment) -> Self {
        let client = Arc::new(Client { cluster: cluster.clone(), logs: Mutex::default() });
        let policy = Arc::new(Policy { limits: limits.clone(), ..Policy::default() });
        Self {
            hooks: Hooks { revision: revision.clone(), policy, client: client.clone(), environment, relay: None },
            client,
        }
    }

    /// The object as it is, unless the plugin converts its kind.
    pub async fn convert(&self, object: Value, to: &Kind) -> Result<Value, String> {
        let mut crds = self.hooks.manifest().converted_crds().map(Versions);
        match crds.find(|crd| crd.of(&object).is_some_and(|version| version != to.version())) {
            Some(crd) => self.hooks.store_as(crd, to.version(), object).await.map_err(|error| error.message),
            None => Ok(object),
        }
    }

    /// The object at the version of `kind`, as the mutators leave it. The rest of the answer goes into `review`.
    pub async fn admit(&self, kind: &Kind, mut request: Request, review: &mut Review) -> Result<Value, String> {
        let key = request.key();
        let namespace = if kind.is("", "Namespace") { Some(key.name()) } else { key.namespace() };
        // Offline no namespace is the host's.
        let is_exempt = namespace.is_some_and(|namespace| exempt_namespaces(kind, "").contains(&namespace));
        for hooked in hooked_kinds(self.hooks.manifest(), kind).into_iter().filter(|_| !is_exempt) {
            let object = self.convert(request.object.clone(), hooked).await?;
            let old_object = self.convert(request.old_object.clone(), hooked).await?;
            self.client.cluster.injection.lock().begin_pass();
            let decision = self.hooks.admit(hooked, Request { object, old_object, ..request.clone() }).await;
            let decision = decision.map_err(|error| error.message)?;
            review.warnings.extend(decision.warnings);
            review.refusals.extend(decision.refusals.iter().map(ToString::to_string));
            if !review.refusals.is_empty() {
                return Ok(request.object);
            }
            if let Some(mutated) = decision.mutated {
                request.object = mutated;
                review.is_mutated = true;
            }
        }
        self.convert(request.object, kind).await
    }

    pub async fn round_trip(&self, object: &Value) -> Harm {
        self.hooks.round_trip(object).await
    }

    pub fn take_logs(&self) -> Vec<LogLine> {
        std::mem::take(&mut self.client.logs.lock())
    }
}

struct Client {
    cluster: Arc<Cluster>,
    logs: Mutex<Vec<LogLine>>,
}

#[async_trait]
impl HookClient for Client {
    async fn get(&self, kind: &Kind, key: &Key, _: bool) -> Answer<Option<Arc<Object>>> {
        self.cluster.one(kind, key)
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        _: bool,
        _: &Share,
    ) -> Answer<Vec<Arc<Object>>> {
        self.cluster.matching(kind, namespace, selector)
    }

    async fn full(&self, _: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>> {
        Ok(Some(object))
    }

    fn log(&self, line: LogLine) {
        self.logs.lock().push(line);
    }
}

#[async_trait]
impl Outbound for Client {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        self.cluster.http(request).await
    }
}
