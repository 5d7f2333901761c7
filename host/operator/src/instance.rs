//! The running revision of one ControllerPlugin: its controllers, and those that still finalize the parents in
//! namespaces that it has left.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use windlass_core::{
    abi::error::{Cause, Error},
    crd::{
        controller_plugin::{ActiveController, Spec},
        peers::Peers,
        reach::reach,
        rollout_status::ShortHash,
        tracking::{Tracking, former_namespaces},
    },
};
use windlass_engine::{
    Duty, PluginRuntime, Running,
    release::Release,
    safeguards::{Safeguards, roles::namespace_is_gone},
};
use windlass_resident::{Handover, Launch, Leadership, Residents};

use crate::{
    approval::{Approvals, HeldParents},
    reason::Reason,
    resource::Resource,
    status::Wanted,
};

const RELEASE_RETRY: Duration = Duration::from_secs(5);

pub(crate) struct Instance {
    /// The name of the revision.
    pub revision: String,
    pub safeguards: Arc<Safeguards>,
    pub stage: Option<Stage>,
    main: Running,
    former: Option<Running>,
    /// Of a resident plugin, which has no controllers in `main`.
    program: Option<Leadership>,
    /// How the last attempt to release the abandoned finalizers failed, if it did, and when it was.
    last_release: Option<(Option<Error>, Instant)>,
    /// The namespaces that were watched before the plugin came to cover all, whose roles are still to be released.
    confined_before: Vec<String>,
    /// The parts that `safeguards` keeps are filled in by `Self::tracking`.
    tracking: Tracking,
    approvals: Approvals,
}

/// The rollout that a runtime is split for.
pub(crate) struct Stage {
    /// The name of the new revision.
    pub target: String,
    pub is_returning: bool,
    pub has_loaded: bool,
    /// As in `Tracking`, for the new revision.
    pub allowance_used: i64,
}

/// A revision that is ready to run, with what is to be recorded about it.
pub(crate) struct Prepared {
    pub revision: String,
    pub runtime: PluginRuntime,
    /// For a resident plugin, which does not start before it is to run.
    pub program: Option<(Arc<Residents>, Launch)>,
    pub safeguards: Arc<Safeguards>,
    pub tracking: Tracking,
    pub stage: Option<Stage>,
}

fn current(safeguards: &Safeguards, tracking: &Tracking) -> Tracking {
    safeguards.gate.save(Tracking { absent_fields: safeguards.crds.absent(), ..tracking.clone() })
}

impl Prepared {
    pub fn tracking(&self) -> Tracking {
        let mut tracking = current(&self.safeguards, &self.tracking);
        tracking.add_scope(self.runtime.policy.scope());
        tracking.reach = reach(self.runtime.revision.manifest(), &self.runtime.revision.settings);
        tracking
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
        let Prepared { revision, runtime, program, safeguards, stage, .. } = prepared;
        let mut former = None;
        follow(&mut former, &runtime, &tracking.watched_namespaces).await;
        let main = Running::start(runtime);
        Self {
            revision,
            safeguards,
            stage,
            main,
            former,
            program: program.map(|(residents, launch)| residents.get(launch).lead(Handover::default())),
            last_release: None,
            confined_before,
            tracking,
            approvals: Approvals::default(),
        }
    }

    pub async fn swap(&mut self, prepared: Prepared) {
        let inherited = std::mem::replace(&mut self.tracking, prepared.tracking()).abandoned;
        let old: Vec<_> = self.former_runtime().into_iter().chain([self.runtime()]).cloned().collect();
        self.last_release = None;
        self.confined_before = prepared.tracking.watched_namespaces;
        self.revision = prepared.revision;
        self.safeguards = prepared.safeguards;
        self.stage = prepared.stage;
        // Two revisions never write at once, whichever kinds of plugin they are.
        let program = prepared.program.map(|(residents, launch)| residents.get(launch));
        if program.is_none() {
            Leadership::pass_on(&mut self.program, None).await;
        }
        // This comes first so that the caches of the former namespaces stay open, even if the rights there have gone.
        follow(&mut self.former, &prepared.runtime, &self.tracking.watched_namespaces).await;
        self.main.swap(prepared.runtime).await;
        Leadership::pass_on(&mut self.program, program).await;
        // The rights to a dropped controller's parents may have gone, and are not needed if none has its finalizer.
        self.tracking.abandoned.retain(|plugin, controllers| {
            controllers.retain(|it| inherited.contains_key(plugin) || old.iter().any(|old| old.may_be_held_by(it)));
            !controllers.is_empty()
        });
        self.release_abandoned().await;
    }

    /// Renames or removes the finalizers that only earlier revisions knew. They stay on record until that has worked.
    pub async fn release_abandoned(&mut self) {
        if self.tracking.abandoned.is_empty() {
            self.last_release = None;
        } else if self.last_release.as_ref().is_none_or(|(_, at)| at.elapsed() >= RELEASE_RETRY) {
            let result = self.try_release().await;
            if matches!(result, Ok(true)) {
                self.tracking.abandoned.clear();
            }
            self.last_release = Some((result.err(), Instant::now()));
        }
    }

    /// Returns whether none is left.
    async fn try_release(&self) -> Result<bool, Error> {
        let runtime = self.runtime();
        let manifest = runtime.revision.manifest();
        let successors = &ActiveController::all_of(manifest);
        let mut is_done = true;
        for (plugin, controllers) in &self.tracking.abandoned {
            for controller in controllers {
                let release = Release {
                    plugin,
                    controllers: std::slice::from_ref(controller),
                    namespaces: &self.tracking.watched_namespaces,
                    scope: runtime.policy.scope(),
                    peers: self.safeguards.peers(),
                    successors,
                    // A parent that is being deleted can get no new finalizer, so it is cleaned up under the old one.
                    spare_terminating: *plugin == manifest.name && successors.iter().any(|it| it.is_same(controller)),
                    dry_run: false,
                };
                is_done &= release.run(&runtime.api).await?.spared.is_empty();
            }
        }
        Ok(is_done)
    }

    pub async fn follow_release(&mut self, before: &Tracking, now: &Tracking) {
        let watched = self.tracking.watched_namespaces.len();
        self.tracking.follow_release(before, now);
        if self.tracking.watched_namespaces.len() != watched {
            follow(&mut self.former, self.main.runtime(), &self.tracking.watched_namespaces).await;
        }
    }

    pub async fn stop(self) -> PluginRuntime {
        if let Some(program) = self.program {
            program.stop().await;
        }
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

    /// Why a controller or the program cannot work at all, if one cannot.
    pub fn problem(&self) -> Option<Reason> {
        let waiting = self.main.waiting().map(|error| Reason::new("Waiting", error));
        waiting.or_else(|| self.program.as_ref()?.problem().map(Into::into))
    }

    pub fn set_peers(&self, peers: Peers) {
        if let Some(incoming) = self.incoming().and_then(PluginRuntime::safeguards) {
            incoming.set_peers(peers.clone());
        }
        if self.safeguards.set_peers(peers) {
            for running in self.former.iter().chain([&self.main]) {
                running.resync();
            }
        }
    }

    /// Returns the hold on single parents that needs an approval, if there is one.
    pub fn review_held_parents(&mut self, resource: &Resource, spec: &Spec) -> Option<Wanted> {
        let runtime = self.main.runtime();
        let Tracking { allowance_used, approvals: approvals_used, .. } = &mut self.tracking;
        let stage = self.stage.as_mut().filter(|stage| !stage.is_returning).zip(runtime.next());
        let next = stage.map(|(stage, next)| (next, &stage.target, &mut stage.allowance_used));
        let mut hold = None;
        for (runtime, revision, allowance_used) in [(runtime, &self.revision, allowance_used)].into_iter().chain(next) {
            let parents = HeldParents { runtime, revision, allowance_used, approvals_used };
            match self.approvals.review(parents, resource, spec) {
                Ok(true) => self.main.resync(),
                Ok(false) => {}
                Err(held) => hold = Some(held),
            }
        }
        hold
    }

    /// The revision that is being rolled out, if it has loaded.
    pub fn incoming(&self) -> Option<&PluginRuntime> {
        self.runtime().next().filter(|_| self.stage.as_ref().is_some_and(|stage| !stage.is_returning))
    }

    /// The parts of the tracking that the incoming revision has for itself.
    pub fn incoming_tracking(&self) -> Option<Tracking> {
        let own = Tracking { allowance_used: self.stage.as_ref()?.allowance_used, ..Tracking::default() };
        Some(current(self.incoming()?.safeguards()?, &own))
    }

    /// Gives the next revision these parents. Returns whether any is new to it.
    pub fn move_parents(&self, moved: HashSet<ShortHash>) -> bool {
        let added = self.runtime().split().map(|split| split.set(moved)).unwrap_or_default();
        if !added.is_empty() {
            self.former.iter().chain([&self.main]).for_each(|running| running.wake(&added));
        }
        !added.is_empty()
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

        // The census does not count abandoned finalizers.
        let is_releasing = !self.tracking.abandoned.is_empty();
        if self.former.is_none() || left.has_cluster_scoped || (is_releasing && left.unlisted.is_empty()) {
            return Vec::new();
        }
        let awaited_before = &self.tracking.awaited_namespaces;
        let mut awaited = left.namespaces;
        let mut given_up = Vec::new();
        for (namespace, cause) in left.unlisted {
            match (namespace, cause) {
                (Some(namespace), Some(Cause::Forbidden)) if namespace_is_gone(&main.api, &namespace).await => {}
                (Some(namespace), Some(Cause::Forbidden)) if !awaited_before.contains(&namespace) => {
                    given_up.push(namespace)
                }
                (None, Some(Cause::Forbidden)) => given_up.push("all other namespaces".into()),
                (Some(namespace), _) => _ = awaited.insert(namespace),
                (None, _) => return Vec::new(),
            }
        }
        let mut watched: BTreeSet<_> = current.iter().chain(&awaited).cloned().collect();
        for namespace in left.listed {
            if is_releasing || self.safeguards.roles.is_protecting(&namespace).await {
                watched.insert(namespace);
            }
        }
        awaited.retain(|it| needed.contains(it) || awaited_before.contains(it));
        self.tracking.awaited_namespaces = Vec::from_iter(awaited);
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
        warnings.extend(self.program.iter().flat_map(Leadership::warnings));
        if let Some(error) = self.former_runtime().and_then(|former| former.warnings().into_iter().next())
            && !self.tracking.awaited_namespaces.is_empty()
        {
            let namespaces = self.tracking.awaited_namespaces.join(", ");
            warnings.push(format!(
                "parents in the former namespaces {namespaces} still have its finalizer, and cannot be cleaned up \
                 ({error}); restore its rights there, or run `windlass release` for those namespaces"
            ));
        }
        if let Some((Some(error), _)) = &self.last_release {
            warnings.push(format!(
                "the finalizers of an earlier revision cannot be released ({error}); restore that revision's rights, \
                 or run `windlass release` on this ControllerPlugin"
            ));
        }
        warnings
    }
}
