//! The real pass, with every write caught: on the live cluster for a preview, or on objects in memory.

mod direct;
mod handover;
mod offline;
mod overlay;
mod simulate;

use std::sync::Arc;

use windlass_core::{
    abi::{
        error::Error,
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    crd::rollout::Effects,
    object::{Id, Key, Kind, Object, selector::Selector},
};
use windlass_sandbox::Environment;

pub use self::{direct::Direct, offline::Offline, simulate::merged};
use self::{direct::DirectReader, overlay::Overlay};
use crate::{
    client::Client,
    controller::{Informers, LiveClient},
    pass::{self, ParentState, ReconcileResult},
    revision::ControllerSpec,
};

#[derive(Clone, Default)]
pub struct Options {
    pub environment: Environment,
    /// Have the API server work out each write by a dry run, with its defaults and its refusals. Otherwise only an
    /// update that might lead to a replacement is tried there.
    pub ask_server: bool,
}

/// One object that the pass would change. The parent is among them if its status or finalizers would.
#[derive(Clone, Debug)]
pub struct Change {
    pub kind: Kind,
    pub id: Id,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
}

#[derive(Clone, Debug)]
pub enum Asked {
    Get(Key),
    List { namespace: Option<String>, selector: Selector },
}

/// A read by the plugin.
#[derive(Clone, Debug)]
pub struct Read {
    pub kind: Kind,
    pub asked: Asked,
    /// Empty for a miss. The objects may hold only metadata.
    pub answer: Result<Vec<Arc<Object>>, Error>,
}

#[derive(Clone, Debug, Default)]
pub struct DryRun {
    pub result: ReconcileResult,
    pub changes: Vec<Change>,
    /// Writes that the API server, or an injected failure, refused, each with its `Write::name`.
    pub refused: Vec<(Id, &'static str, Error)>,
    /// Reads by the plugin or the host that failed. The key is none for a list.
    pub unreadable: Vec<(Kind, Option<Key>, Error)>,
    pub reads: Vec<Read>,
    /// Every existing object that the plugin or the host looked at, whole if its body was read.
    pub consulted: Vec<(Kind, Arc<Object>)>,
    pub calls: Vec<(HttpRequest, Result<HttpResponse, Error>)>,
    pub logs: Vec<LogLine>,
    /// As `events.k8s.io/v1` objects.
    pub events: Vec<serde_json::Value>,
    /// A request with side effects was asked for and not sent.
    pub inconclusive: bool,
}

/// Writes nothing, and sends no HTTP request that has side effects.
pub async fn dry_run_live(informers: &Arc<Informers>, parent: Arc<Object>, options: &Options) -> DryRun {
    let overlay = Overlay::new(Arc::new(LiveClient::unsubscribed(informers.clone())), options.ask_server, false);
    dry_run(overlay, informers.spec.clone(), parent, options).await
}

/// As `dry_run_live`, without caches.
pub async fn dry_run_direct(
    cluster: &Arc<Direct>,
    spec: Arc<ControllerSpec>,
    parent: Arc<Object>,
    options: &Options,
) -> DryRun {
    let reader = DirectReader { cluster: cluster.clone(), spec: spec.clone(), parent: parent.key.clone() };
    dry_run(Overlay::new(Arc::new(reader), options.ask_server, false), spec, parent, options).await
}

/// `Offline::absorb` then makes the changes real, for a further pass to see.
pub async fn dry_run_offline(
    cluster: &Arc<Offline>,
    spec: Arc<ControllerSpec>,
    parent: Arc<Object>,
    options: &Options,
) -> DryRun {
    dry_run(Overlay::new(cluster.clone(), true, true), spec, parent, options).await
}

async fn dry_run(overlay: Overlay, spec: Arc<ControllerSpec>, parent: Arc<Object>, options: &Options) -> DryRun {
    let overlay = Arc::new(overlay);
    let options = pass::Options { environment: options.environment.clone(), ..pass::Options::default() };
    let result =
        Box::pin(pass::run(Client::new(overlay.clone()), spec, parent, &options, &mut ParentState::default())).await;
    DryRun { result, ..overlay.finish() }
}

impl DryRun {
    pub fn effects(&self, parent: &Id) -> Effects {
        let result = &self.result;
        let mut effects = Effects {
            failure: result.failure(),
            planless: result.failure().is_some()
                && result.outcomes.children.is_empty()
                && (result.plan.is_none() || result.outcomes.error.is_some()),
            inconclusive: self.inconclusive,
            condemned: result.pending_deletions.iter().cloned().collect(),
            ..Effects::default()
        };
        for Change { id, before, after, .. } in self.changes.iter().filter(|change| change.id != *parent) {
            let list = match (before, after) {
                (None, _) => &mut effects.creates,
                (Some(before), Some(after)) if before.uid_hash == after.uid_hash => &mut effects.updates,
                (Some(_), _) => &mut effects.deletions,
            };
            list.insert(id.clone());
        }
        effects
    }
}
