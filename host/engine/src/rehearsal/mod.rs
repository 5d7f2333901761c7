//! The real pass, with every write caught: on the live cluster for a preview, or on objects in memory.

mod direct;
mod handover;
mod offline;
mod simulate;
mod stage;

use std::sync::Arc;

use windlass_core::{
    failure::Failure,
    guest::{HttpRequest, HttpResponse, LogLine},
    hold::Effects,
    manifest::Kind,
    object::{Id, Key, Object},
    selector::Selector,
};
use windlass_sandbox::Surroundings;

pub use self::{direct::Direct, offline::Offline, simulate::merged};
use self::{direct::DirectWorld, stage::Stage};
use crate::{
    live::{Access, LiveWorld},
    pass::{self, Memory, Verdict},
    revision::Program,
    world::World,
};

#[derive(Clone, Default)]
pub struct Options {
    pub surroundings: Surroundings,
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
    pub answer: Result<Vec<Arc<Object>>, Failure>,
}

#[derive(Clone, Debug, Default)]
pub struct Rehearsal {
    pub verdict: Verdict,
    pub changes: Vec<Change>,
    /// Writes that the API server, or an injected failure, refused, each with its `Write::name`.
    pub refused: Vec<(Id, &'static str, Failure)>,
    /// Reads by the plugin or the host that failed. The key is none for a list.
    pub unreadable: Vec<(Kind, Option<Key>, Failure)>,
    pub reads: Vec<Read>,
    /// Every existing object that the plugin or the host looked at, whole if its body was read.
    pub consulted: Vec<(Kind, Arc<Object>)>,
    pub calls: Vec<(HttpRequest, Result<HttpResponse, Failure>)>,
    pub logs: Vec<LogLine>,
    /// As `events.k8s.io/v1` objects.
    pub events: Vec<serde_json::Value>,
    /// A request with side effects was asked for and not sent.
    pub inconclusive: bool,
}

/// Writes nothing, and sends no HTTP request that has side effects.
pub async fn rehearse_live(access: &Arc<Access>, parent: Arc<Object>, options: &Options) -> Rehearsal {
    let stage = Stage::new(Arc::new(LiveWorld::unsubscribed(access.clone())), options.ask_server, false);
    rehearse(stage, access.program.clone(), parent, options).await
}

/// As `rehearse_live`, without caches.
pub async fn rehearse_direct(
    cluster: &Arc<Direct>,
    program: Arc<Program>,
    parent: Arc<Object>,
    options: &Options,
) -> Rehearsal {
    let world = DirectWorld { cluster: cluster.clone(), program: program.clone(), parent: parent.key.clone() };
    rehearse(Stage::new(Arc::new(world), options.ask_server, false), program, parent, options).await
}

/// `Offline::absorb` then makes the changes real, for a further pass to see.
pub async fn rehearse_offline(
    world: &Arc<Offline>,
    program: Arc<Program>,
    parent: Arc<Object>,
    options: &Options,
) -> Rehearsal {
    rehearse(Stage::new(world.clone() as Arc<dyn World>, true, true), program, parent, options).await
}

async fn rehearse(stage: Stage, program: Arc<Program>, parent: Arc<Object>, options: &Options) -> Rehearsal {
    let stage = Arc::new(stage);
    let verdict =
        Box::pin(pass::run(stage.clone(), program, parent, options.surroundings.clone(), &mut Memory::default())).await;
    Rehearsal { verdict, ..stage.finish() }
}

impl Rehearsal {
    pub fn effects(&self, parent: &Id) -> Effects {
        let verdict = &self.verdict;
        let mut effects = Effects {
            failure: verdict.failure(),
            planless: verdict.failure().is_some()
                && verdict.outcomes.children.is_empty()
                && (verdict.plan.is_none() || verdict.outcomes.error.is_some()),
            inconclusive: self.inconclusive,
            condemned: verdict.condemned.iter().cloned().collect(),
            ..Effects::default()
        };
        for Change { id, before, after, .. } in self.changes.iter().filter(|change| change.id != *parent) {
            let list = match (before, after) {
                (None, _) => &mut effects.creates,
                (Some(before), Some(after)) if before.incarnation == after.incarnation => &mut effects.updates,
                (Some(_), _) => &mut effects.deletions,
            };
            list.insert(id.clone());
        }
        effects
    }
}
