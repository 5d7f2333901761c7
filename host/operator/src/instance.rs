//! The running revision of one ControllerPlugin: its controllers, and those that still finalize the parents in
//! namespaces that it has left.

use std::{collections::BTreeSet, sync::Arc};

use windlass_core::{
    abi::error::{Cause, Error},
    crd::{
        controller_plugin::Spec,
        rollout::{Comparison, Effects},
        tracking::{ParentScope, Tracking, former_namespaces, union},
    },
};
use windlass_engine::{Duty, PluginRuntime, Running, safeguards::Safeguards};

use crate::{
    approval::{Approvals, Change},
    resource::Resource,
    status::Wanted,
};

pub(crate) struct Instance {
    /// The name of the revision.
    pub revision: String,
    pub safeguards: Arc<Safeguards>,
    main: Running,
    former: Option<Running>,
    /// The former namespaces in which parents were last seen with a finalizer.
    awaited: BTreeSet<String>,
    /// The namespaces that were watched before the plugin came to cover all, whose roles are still to be released.
    confined_before: Vec<String>,
    /// The parts that `safeguards` keeps are filled in by `Self::tracking`.
    tracking: Tracking,
    approvals: Approvals,
}

/// A revision that is ready to run, with what is to be recorded about it.
pub(crate) struct Prepared {
    pub revision: String,
    pub runtime: PluginRuntime,
    pub safeguards: Arc<Safeguards>,
    pub tracking: Tracking,
}

fn current(safeguards: &Safeguards, tracking: &Tracking) -> Tracking {
    safeguards.gate.save(Tracking { absent_fields: safeguards.crds.absent(), ..tracking.clone() })
}

impl Prepared {
    pub fn tracking(&self) -> Tracking {
        let watched_namespaces = union(&self.tracking.watched_namespaces, &self.runtime.policy.namespaces);
        Tracking { watched_namespaces, ..current(&self.safeguards, &self.tracking) }
    }
}

/// Starts, swaps or stops the controllers for the former namespaces.
async fn follow(former: &mut Option<Running>, main: &PluginRuntime, watched: &[String]) {
    let duty = Duty::FinalizeOutside(main.policy.scope());
    let wanted = former_namespaces(watched, &main.policy.namespaces).map(|namespaces| main.with_duty(duty, namespaces));
    match (former.as_mut(), wanted) {
        (Some(running), Some(runtime)) => running.swap(runtime).await,
        (None, Some(runtime)) => *former = Some(Running::start(runtime)),
        (_, None) => {
            if let Some(running) = former.take() {
                running.stop().await;
            }
        }
    }
}

impl Instance {
    pub async fn start(prepared: Prepared) -> Self {
        let tracking = prepared.tracking();
        let confined_before = prepared.tracking.watched_namespaces;
        let Prepared { revision, runtime, safeguards, .. } = prepared;
        let mut former = None;
        follow(&mut former, &runtime, &tracking.watched_namespaces).await;
        let main = Running::start(runtime);
        Self {
            revision,
            safeguards,
            main,
            former,
            awaited: BTreeSet::new(),
            confined_before,
            tracking,
            approvals: Approvals::default(),
        }
    }

    pub async fn swap(&mut self, prepared: Prepared) {
        self.tracking = prepared.tracking();
        self.confined_before = prepared.tracking.watched_namespaces;
        self.revision = prepared.revision;
        self.safeguards = prepared.safeguards;
        // This comes first so that the caches of the former namespaces stay open, even if the rights there have gone.
        follow(&mut self.former, &prepared.runtime, &self.tracking.watched_namespaces).await;
        self.main.swap(prepared.runtime).await;
    }

    pub async fn stop(self) -> PluginRuntime {
        if let Some(former) = self.former {
            former.stop().await;
        }
        self.main.stop().await
    }

    pub fn runtime(&self) -> &PluginRuntime {
        self.main.runtime()
    }

    pub fn former_runtime(&self) -> Option<&PluginRuntime> {
        self.former.as_ref().map(Running::runtime)
    }

    pub fn tracking(&self) -> Tracking {
        current(&self.safeguards, &self.tracking)
    }

    /// Why a controller cannot work at all, if one cannot.
    pub fn waiting(&self) -> Option<Error> {
        self.main.waiting()
    }

    pub fn set_peers(&self, peers: Vec<ParentScope>) {
        if self.safeguards.set_peers(peers) {
            for running in self.former.iter().chain([&self.main]) {
                running.resync();
            }
        }
    }

    /// Lets the held parents go ahead if the allowance or an approval covers them, and otherwise asks for one.
    pub fn review_held_parents(&mut self, resource: &Resource, spec: &Spec) -> Option<Wanted> {
        self.runtime().record_scope();
        let held = self.safeguards.gate.held();
        if held.is_empty() {
            return None;
        }
        let mut comparison = Comparison::default();
        for parent in held.values() {
            comparison.add(&parent.id, &Effects::default(), &parent.effects.losses());
        }
        let change = Change::new(resource, &self.revision, self.tracking.approvals);
        match comparison.excess_loss((spec.max_deletions() - self.tracking.allowance_used).max(0)) {
            None => self.tracking.allowance_used += comparison.cost(),
            Some(_) if self.approvals.cover(spec, &change, &comparison) => self.tracking.approvals += 1,
            Some(objection) => {
                let subject = format!("for {} parents that it has not run on yet, the revision is", held.len());
                return Some(self.approvals.ask(change, comparison, &subject, objection));
            }
        }
        for tag in held.into_keys() {
            self.safeguards.gate.open(tag);
        }
        self.main.resync();
        None
    }

    /// Keeps the roles where parents have finalizers, and stops watching the former namespaces where none has.
    /// Returns the former namespaces that were given up unseen, because the plugin may not list parents there.
    pub async fn track_namespaces(&mut self) -> Vec<String> {
        let main = self.main.runtime().clone();
        let current = &main.policy.namespaces;
        let roles = &self.safeguards.roles;
        if current.is_empty() {
            match roles.release(&main.api, &self.confined_before).await {
                Err(error) if !error.is(403) => {}
                _ => self.confined_before.clear(),
            }
            return Vec::new();
        }
        let own = main.finalizer_census();
        let left = self.former_runtime().map(PluginRuntime::finalizer_census).unwrap_or_default();
        let needed = &own.namespaces | &left.namespaces;
        roles.sync(&main.api, &(&own.listed | &left.listed), current, &needed).await;

        if self.former.is_none() || left.has_cluster_scoped {
            return Vec::new();
        }
        let mut awaited = left.namespaces;
        let mut given_up = Vec::new();
        for (namespace, cause) in left.unlisted {
            match (namespace, cause) {
                (Some(namespace), Some(Cause::Forbidden)) if !self.awaited.contains(&namespace) => {
                    given_up.push(namespace)
                }
                (None, Some(Cause::Forbidden)) => given_up.push("all other namespaces".into()),
                (Some(namespace), _) => _ = awaited.insert(namespace),
                (None, _) => return Vec::new(),
            }
        }
        let mut watched: BTreeSet<_> = current.iter().chain(&awaited).cloned().collect();
        for namespace in left.listed {
            if self.safeguards.roles.is_protecting(&namespace).await {
                watched.insert(namespace);
            }
        }
        self.awaited = awaited.into_iter().filter(|it| needed.contains(it) || self.awaited.contains(it)).collect();
        let watched = Vec::from_iter(watched);
        if watched != self.tracking.watched_namespaces {
            self.tracking.watched_namespaces = watched;
            follow(&mut self.former, &main, &self.tracking.watched_namespaces).await;
        }
        given_up
    }

    /// What the plugin cannot do, in words.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.runtime().warnings();
        if let Some(error) = self.former_runtime().and_then(|former| former.warnings().into_iter().next())
            && !self.awaited.is_empty()
        {
            let namespaces = Vec::from_iter(self.awaited.iter().cloned()).join(", ");
            warnings.push(format!(
                "parents in the former namespaces {namespaces} still have its finalizer, and cannot be cleaned up \
                 ({error}); restore its rights there, or run `windlass release` for those namespaces"
            ));
        }
        warnings
    }
}
