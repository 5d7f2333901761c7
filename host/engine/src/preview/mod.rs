//! The real pass, with every write caught: on the live cluster for a preview, or on objects in memory.

mod direct;
mod handover;
mod overlay;
mod simulate;

use std::{collections::BTreeSet, fmt, sync::Arc};

use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    crd::{effects::Effects, fields::removed_fields},
    object::{Id, Key, Kind, Object, mark::Reading, pointer, quick_hash, selector::Selector},
    text::cut,
};
use windlass_sandbox::Environment;

pub use self::{direct::Direct, simulate::simulate};
use self::{
    direct::DirectReader,
    overlay::{Overlay, Validation},
};
use crate::{
    client::{Client, Outbound, Reader},
    pass::{self, ParentState, ReconcileResult},
    revision::ControllerSpec,
};

#[derive(Clone, Default)]
pub struct Options {
    pub environment: Environment,
    /// Runs a paused parent as if it were not.
    pub ignore_pause: bool,
}

/// One object that the pass would change. The parent is among them if its status or finalizers would.
#[derive(Clone, Debug)]
pub struct Change {
    pub kind: Kind,
    pub id: Id,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
}

impl Change {
    fn is_undone(&self) -> bool {
        let content = |object: &Arc<Object>| {
            let mut value = object.value_with_fields();
            pointer::remove(&mut value, "/metadata/resourceVersion");
            if value["metadata"]["annotations"].as_object().is_some_and(|all| all.is_empty()) {
                pointer::remove(&mut value, "/metadata/annotations");
            }
            value
        };
        self.before.as_ref().map(content) == self.after.as_ref().map(content)
    }
}

/// Something that a real pass would do outside the cluster.
#[derive(Clone, Debug)]
pub struct OutsideEffect {
    /// The key in the journal, for a create.
    pub creates: Option<String>,
    /// The method and origin of the request that was not sent.
    pub request: Option<String>,
}

impl fmt::Display for OutsideEffect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.creates, &self.request) {
            (Some(key), Some(request)) => write!(f, "create {key:?} by {request}"),
            (Some(key), None) => write!(f, "take on {key:?}"),
            (None, request) => f.write_str(request.as_deref().unwrap_or_default()),
        }
    }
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
    /// As in `Effects`.
    pub contents: BTreeSet<(Id, u64)>,
    /// Children that it would delete in order to create them again, in this pass or a later one.
    pub replaced: BTreeSet<Id>,
    pub evicted: BTreeSet<Id>,
    /// Writes that the API server, or an injected failure, refused, each with its `Write::name`.
    pub refused: Vec<(Id, &'static str, Error)>,
    /// Reads by the plugin or the host that failed. The key is none for a list.
    pub unreadable: Vec<(Kind, Option<Key>, Error)>,
    /// Empty in a running host's preview, as `calls` is.
    pub reads: Vec<Read>,
    /// Every existing object that the plugin or the host looked at, whole if its body was read.
    pub consulted: Vec<(Kind, Arc<Object>)>,
    pub calls: Vec<(HttpRequest, Result<HttpResponse, Error>)>,
    /// The ServiceAccount and the audience of each token that was asked for, and why it was not given.
    pub tokens: Vec<(Key, String, Option<Error>)>,
    pub logs: Vec<LogLine>,
    /// As `events.k8s.io/v1` objects.
    pub events: Vec<serde_json::Value>,
    /// A request with side effects was asked for and not sent.
    pub inconclusive: bool,
    pub outside: Vec<OutsideEffect>,
    /// A test case had the host die after the last of `calls`, so there is no result.
    pub crashed: bool,
}

/// Writes nothing, sends no HTTP request that has side effects, and treats a paused parent as if it were not.
pub(crate) async fn dry_run_live(
    client: Arc<impl Reader + Outbound + 'static>,
    spec: Arc<ControllerSpec>,
    parent: Arc<Object>,
    validate_creates: bool,
) -> DryRun {
    let validation = if validate_creates { Validation::Children } else { Validation::Updates };
    let options = Options { ignore_pause: true, ..Options::default() };
    dry_run(Overlay::new(client, validation, false), spec, parent, &options).await
}

/// On the live cluster without caches. The API server works out each write by a dry run.
pub async fn dry_run_direct(
    cluster: &Arc<Direct>,
    spec: Arc<ControllerSpec>,
    parent: Arc<Object>,
    options: &Options,
) -> DryRun {
    let reader = DirectReader { cluster: cluster.clone(), spec: spec.clone(), parent: parent.key.clone() };
    dry_run(Overlay::new(Arc::new(reader), Validation::Everything, false), spec, parent, options).await
}

/// A pass on a cluster that is simulated, so that even HTTP requests with side effects may be given to it.
pub async fn dry_run_offline(
    cluster: Arc<impl Reader + Outbound + 'static>,
    spec: Arc<ControllerSpec>,
    parent: Arc<Object>,
    options: &Options,
) -> DryRun {
    dry_run(Overlay::new(cluster, Validation::Everything, true), spec, parent, options).await
}

async fn dry_run(overlay: Overlay, spec: Arc<ControllerSpec>, parent: Arc<Object>, options: &Options) -> DryRun {
    let overlay = Arc::new(overlay);
    let options = pass::Options {
        environment: options.environment.clone(),
        ignore_pause: options.ignore_pause,
        ..pass::Options::default()
    };
    let mut state = ParentState::default();
    let result = tokio::select! {
        result = Box::pin(pass::run(Client::new(overlay.clone()), spec, parent, &options, &mut state)) => result,
        () = overlay.crash.notified() => ReconcileResult::default(),
    };
    DryRun { result, ..overlay.finish() }
}

/// Whether the object gets its first mark, or the fields of another manager.
fn is_takeover(before: &Object, after: &Object) -> bool {
    match (before.meta().mark(), after.meta().mark()) {
        (Reading::Mark(old), Reading::Mark(new)) => old.took_from != new.took_from,
        (_, new) => matches!(new, Reading::Mark(_)),
    }
}

impl DryRun {
    /// Notes a request that is not sent. Its path and query are left out, since they may hold a secret.
    fn withhold(&mut self, request: &HttpRequest) {
        self.inconclusive = true;
        let origin =
            reqwest::Url::parse(&request.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let request = Some(format!("{} {origin}", cut(&request.method, 20)));
        match self.outside.last_mut().filter(|begun| begun.request.is_none()) {
            Some(begun) => begun.request = request,
            None => self.outside.push(OutsideEffect { creates: None, request }),
        }
    }

    /// The first request that was not sent.
    pub fn withheld_request(&self) -> Option<String> {
        self.outside.iter().find_map(|effect| effect.request.clone())
    }

    /// Repeats are numbered, so that more of the same counts as more.
    fn outside_effects(&self) -> BTreeSet<String> {
        let all = Vec::from_iter(self.outside.iter().map(ToString::to_string));
        let numbered = |(index, effect): (usize, &String)| match all[..index].iter().filter(|it| *it == effect).count()
        {
            0 => effect.clone(),
            earlier => format!("{effect} (number {})", earlier + 1),
        };
        all.iter().enumerate().map(numbered).collect()
    }

    /// The token for which the plan has created this child, if it runs once.
    fn token_of(&self, child: &Object) -> Option<&str> {
        let Reading::Mark(mark) = child.meta().mark() else { return None };
        self.result.plan.as_ref()?.children.iter().find(|planned| planned.key == mark.key)?.once.as_deref()
    }

    pub fn effects(&self, parent: &Id) -> Effects {
        let result = &self.result;
        let mut effects = Effects {
            failure: result.failure(),
            has_no_plan: result.failure().is_some()
                && result.outcomes.children.is_empty()
                && (result.plan.is_none() || result.outcomes.error.is_some()),
            has_failed_read: self.unreadable.iter().any(|(_, _, error)| error.cause != Cause::NotInstalled),
            is_stale: result.stale.is_some(),
            withheld: self.withheld_request(),
            outside: self.outside_effects(),
            replacements: self.replaced.clone(),
            evictions: self.evicted.clone(),
            contents: self.contents.iter().filter(|(id, _)| id != parent).cloned().collect(),
            pending_deletions: result.pending_deletions.iter().cloned().collect(),
            undecided: result.undecided.iter().cloned().collect(),
            refused: self.refused.iter().map(|(id, _, error)| (id.clone(), error.cause.clone())).collect(),
            ..Effects::default()
        };
        for Change { id, before, after, .. } in self.changes.iter().filter(|change| change.id != *parent) {
            match (before, after) {
                (None, _) => _ = effects.creates.insert(id.clone()),
                (Some(before), Some(after)) if before.uid_hash == after.uid_hash => {
                    effects.updates.insert(id.clone());
                    effects.refused.remove(id);
                    let removed = if is_takeover(before, after) {
                        removed_fields(&before.value(), &after.value())
                    } else {
                        Vec::new()
                    };
                    if !removed.is_empty() {
                        effects.removals.insert(id.clone(), removed);
                    }
                }
                (Some(_), _) => {
                    effects.deletions.insert(id.clone());
                    // A child that runs once is deleted and created for its next run.
                    effects.replacements.extend(after.is_some().then(|| id.clone()));
                    let token = after.as_deref().and_then(|run| self.token_of(run));
                    effects.contents.extend(token.map(|token| (id.clone(), quick_hash(token))));
                    effects.refused.remove(id);
                }
            }
        }
        effects
    }
}
