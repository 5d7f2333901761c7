//! Shows the stored objects to a new revision's hooks, writing nothing.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, stream};
use serde_json::Value;
use windlass_cluster::{Api, CacheKey, Filter, crd_kind};
use windlass_core::{
    abi::error::{Cause, Error},
    crd::rollout::Comparison,
    object::{Id, Key, Kind, Object},
    plugin::rbac::parent_namespaces,
    webhook::{request::is_exempt, versions::Versions},
};
use windlass_engine::{
    PluginRuntime,
    hooks::{Hooks, preview::Harm},
};

use crate::situation::Situation;

const OBJECTS_AT_ONCE: usize = 4;
/// A list that needs a conversion which nobody serves yet may hang.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
enum Trial {
    Admission,
    RoundTrip,
}

impl Trial {
    async fn run(self, hooks: &Hooks, kind: &Kind, stored: &Value) -> Harm {
        match self {
            Self::Admission => hooks.readmit(kind, stored).await,
            Self::RoundTrip => hooks.round_trip(stored).await,
        }
    }
}

struct Preview<'a> {
    running: Option<Hooks>,
    pending: &'a Hooks,
    api: &'a Api,
}

fn hooks_of(situation: &Situation<'_>, runtime: &PluginRuntime) -> Result<Hooks, Error> {
    Hooks::live(&situation.context.host, runtime.api.clone(), runtime.revision.clone(), runtime.policy.clone())
}

pub(crate) async fn preview(
    situation: &Situation<'_>,
    pending: &PluginRuntime,
    comparison: &mut Comparison,
) -> Result<(), Error> {
    let manifest = pending.revision.manifest();
    if !manifest.has_webhooks() {
        return Ok(());
    }
    let hooks = hooks_of(situation, pending)?;
    let preview = Preview::new(situation, &pending.api, &hooks);
    let namespaces = &pending.policy.namespaces;
    let kinds: BTreeSet<_> =
        manifest.hooks.iter().filter(|hook| hook.runs_in(namespaces)).map(|hook| &hook.resource).collect();
    for kind in kinds {
        for namespace in parent_namespaces(kind, namespaces) {
            let mut objects = preview.list(kind, namespace).await?;
            objects.retain(|object| !object.terminating && !is_exempt(kind, &object.key, &situation.context.namespace));
            preview.compare(Trial::Admission, kind, objects, comparison).await;
        }
    }
    for own in preview.changed_converters() {
        for kind in stored_kinds(situation, own).await? {
            preview.compare(Trial::RoundTrip, &kind, preview.list(&kind, None).await?, comparison).await;
        }
    }
    Ok(())
}

/// The round trips that can be made before the revision serves anything: those from the oldest stored version, of the
/// CRDs to which it adds a version. The full preview makes up for what cannot be listed yet.
pub(crate) async fn preview_new_conversions(
    situation: &Situation<'_>,
    api: &Api,
    pending: &Hooks,
    comparison: &mut Comparison,
) {
    let preview = Preview::new(situation, api, pending);
    for own in preview.changed_converters() {
        let mut earlier = preview.running.iter().flat_map(|running| running.manifest().converted_crds()).map(Versions);
        if earlier.any(|it| it.crd_name() == own.crd_name() && own.in_use().iter().all(|version| it.has(version))) {
            continue;
        }
        if let Some(kind) = stored_kinds(situation, own).await.unwrap_or_default().first()
            && let Ok(Ok(objects)) = tokio::time::timeout(FIRST_LIST_TIMEOUT, preview.list(kind, None)).await
        {
            preview.compare(Trial::RoundTrip, kind, objects, comparison).await;
        }
    }
}

/// The kind at each version in which objects may be stored, or at a served one if none of those can be read.
async fn stored_kinds(situation: &Situation<'_>, own: Versions<'_>) -> Result<Vec<Kind>, Error> {
    let live = situation.context.host.api.get(&crd_kind(), &Key::new("", own.crd_name())).await?;
    let live = live.map_or(Value::Null, |live| live.object.value());
    let live = Versions(&live);
    let readable: Vec<_> = live.served().filter(|version| own.has(version)).collect();
    let stored: Vec<_> = live.stored().filter(|version| readable.contains(version)).collect();
    let versions = if stored.is_empty() { &readable[..readable.len().min(1)] } else { &stored[..] };
    Ok(versions.iter().map(|version| live.kind(version)).collect())
}

impl<'a> Preview<'a> {
    fn new(situation: &Situation<'_>, api: &'a Api, pending: &'a Hooks) -> Self {
        let running = situation.instance.and_then(|instance| hooks_of(situation, instance.runtime()).ok());
        Self { running, pending, api }
    }

    /// A converter has no settings, so the same code converts alike.
    fn changed_converters(&self) -> Vec<Versions<'a>> {
        let is_same = self
            .running
            .as_ref()
            .is_some_and(|it| it.revision.plugin.digest() == self.pending.revision.plugin.digest());
        self.pending.manifest().converted_crds().map(Versions).filter(|_| !is_same).collect()
    }

    async fn list(&self, kind: &Kind, namespace: Option<String>) -> Result<Vec<Object>, Error> {
        let all = CacheKey { kind: kind.clone(), namespace, filter: Filter::All, full: true };
        let mut objects = Vec::new();
        match self.api.list(&all, |object| objects.push(object)).await {
            Err(error) if error.cause != Cause::NotInstalled => Err(error.about(format!("cannot list {kind}"))),
            _ => Ok(objects),
        }
    }

    async fn compare(&self, trial: Trial, kind: &Kind, objects: Vec<Object>, comparison: &mut Comparison) {
        let compare = |object: Object| async move {
            let value = object.value();
            let harm = trial.run(self.pending, kind, &value).await;
            match self.running.as_ref().filter(|_| !harm.is_none()) {
                Some(running) => (object.key, harm.beyond(&trial.run(running, kind, &value).await)),
                None => (object.key, harm),
            }
        };
        let mut harms = stream::iter(objects).map(compare).buffer_unordered(OBJECTS_AT_ONCE);
        while let Some((key, harm)) = harms.next().await {
            comparison.add_harm(&Id::new(kind, &key), harm.refusal, harm.lost_fields);
        }
    }
}
