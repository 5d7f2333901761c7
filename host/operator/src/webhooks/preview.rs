//! Shows the stored objects to a new revision's hooks, writing nothing.

use std::collections::BTreeSet;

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

const OBJECTS_IN_MEMORY: u32 = 50;
const OBJECTS_AT_ONCE: usize = 4;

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
    host_namespace: String,
}

fn hooks_of(situation: &Situation<'_>, runtime: &PluginRuntime) -> Result<Hooks, Error> {
    let Situation { context, resource, .. } = situation;
    Ok(context.residents.hooks(&context.host, resource.name(), &runtime.api, &runtime.revision, &runtime.policy)?.0)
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
            preview.compare(Trial::Admission, kind, namespace, comparison).await?;
        }
    }
    for own in preview.changed_converters() {
        for kind in stored_kinds(Versions(&live_crd(situation, own).await?), own) {
            preview.compare(Trial::RoundTrip, &kind, None, comparison).await?;
        }
    }
    Ok(())
}

/// The round trips that can be made before the revision serves anything: those from the oldest stored version, of the
/// CRDs to which it adds a version.
pub(crate) async fn preview_new_conversions(
    situation: &Situation<'_>,
    api: &Api,
    pending: &Hooks,
    comparison: &mut Comparison,
) -> Result<(), Error> {
    let preview = Preview::new(situation, api, pending);
    for own in preview.changed_converters() {
        let mut earlier = preview.running.iter().flat_map(|running| running.manifest().converted_crds()).map(Versions);
        if earlier.any(|it| it.crd_name() == own.crd_name() && own.in_use().iter().all(|version| it.has(version))) {
            continue;
        }
        let live = live_crd(situation, own).await?;
        let Some(kind) = stored_kinds(Versions(&live), own).into_iter().next() else { continue };
        match preview.compare(Trial::RoundTrip, &kind, None, comparison).await {
            // Objects that are stored in several versions cannot be listed before something converts them.
            Err(error) if error.is_transient() && Versions(&live).stored().count() > 1 => {}
            result => result?,
        }
    }
    Ok(())
}

/// Null if there is none.
async fn live_crd(situation: &Situation<'_>, own: Versions<'_>) -> Result<Value, Error> {
    let live = situation.context.host.api.get(&crd_kind(), &Key::new("", own.crd_name())).await?;
    Ok(live.map_or(Value::Null, |live| live.object.value()))
}

/// The kind at each version in which objects may be stored, or at a served one if none of those can be read.
fn stored_kinds(live: Versions<'_>, own: Versions<'_>) -> Vec<Kind> {
    let readable: Vec<_> = live.served().filter(|version| own.has(version)).collect();
    let stored: Vec<_> = live.stored().filter(|version| readable.contains(version)).collect();
    let versions = if stored.is_empty() { &readable[..readable.len().min(1)] } else { &stored[..] };
    versions.iter().map(|version| live.kind(version)).collect()
}

impl<'a> Preview<'a> {
    fn new(situation: &Situation<'_>, api: &'a Api, pending: &'a Hooks) -> Self {
        let running = situation.instance.and_then(|instance| hooks_of(situation, instance.runtime()).ok());
        Self { running, pending, api, host_namespace: situation.context.namespace.clone() }
    }

    /// A converter has no settings, so the same code converts alike.
    fn changed_converters(&self) -> Vec<Versions<'a>> {
        let is_same = self
            .running
            .as_ref()
            .is_some_and(|it| it.revision.plugin.digest() == self.pending.revision.plugin.digest());
        self.pending.manifest().converted_crds().map(Versions).filter(|_| !is_same).collect()
    }

    async fn compare(
        &self,
        trial: Trial,
        kind: &Kind,
        namespace: Option<String>,
        comparison: &mut Comparison,
    ) -> Result<(), Error> {
        let all = CacheKey { kind: kind.clone(), namespace, filter: Filter::All, full: true };
        let mut next = Some(String::new());
        while let Some(token) = next {
            let mut page;
            (page, next) = match self.api.list_page(&all, OBJECTS_IN_MEMORY, &token).await {
                Err(error) if error.cause == Cause::NotInstalled => break,
                page => page.map_err(|error| error.about(format!("cannot list {kind}")))?,
            };
            if matches!(trial, Trial::Admission) {
                page.retain(|object| !object.terminating && !is_exempt(kind, &object.key, &self.host_namespace));
            }
            self.compare_page(trial, kind, page, comparison).await;
        }
        Ok(())
    }

    async fn compare_page(&self, trial: Trial, kind: &Kind, objects: Vec<Object>, comparison: &mut Comparison) {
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
