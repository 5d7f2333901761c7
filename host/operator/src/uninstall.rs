//! A deleted ControllerPlugin finishes the clean-up of the parents that are being deleted, releases the finalizers of
//! the others, and leaves their children in place.

use serde_json::json;
use windlass_cluster::Api;
use windlass_core::{
    abi::error::Error,
    crd::{
        controller_plugin::{self, FINALIZER},
        tracking::{former_namespaces, union},
    },
    object::{
        Id, Object,
        write::{ApiError, Write},
    },
    plugin::rbac::role_name,
    text::some_of,
};
use windlass_engine::{
    Duty, PluginRuntime, Running, edit_finalizers,
    release::{Release, Released},
    safeguards::roles::{RoleGuard, unprotect},
};

use crate::{
    context::Context,
    reason::Reason,
    resource::{Resource, Resources},
};

#[derive(Default)]
pub(crate) struct Uninstall {
    /// What ran until the ControllerPlugin was deleted. Its rights often go at the same time, and what it last saw then
    /// shows whether any are needed.
    pub stopped: Option<PluginRuntime>,
    cleaning_up: Option<Running>,
}

pub(crate) enum Progress {
    Done,
    /// Parents are being deleted, and no revision is loaded that could clean them up.
    NeedsRevision(Reason),
    Waiting(Reason),
}

impl Uninstall {
    /// `watched` are the namespaces that may have parents with finalizers.
    pub async fn step(
        &mut self,
        context: &Context,
        resource: &Resource,
        all: &Resources,
        roles: &RoleGuard,
        watched: &[String],
    ) -> Progress {
        let Some((spec, (_, active))) = resource.effective_spec().zip(resource.status.last_good()) else {
            return Progress::Done;
        };
        let remedy = format!("`windlass release {} --namespace {}`", resource.name(), context.namespace);
        let cannot_release = |why: String| {
            let message =
                format!("cannot release the parents' finalizers: {why}. Restore the plugin's rights, or run {remedy}");
            Progress::Waiting(Reason::new("CannotRelease", message))
        };
        let cleaning_up = |parents: &[Id]| {
            let parents = some_of(&Vec::from_iter(parents.iter().map(Id::to_string)), 5);
            Reason::new("CleaningUp", format!("it waits for the clean-up of {parents}; to skip that, run {remedy}"))
        };
        let safeguards = self.stopped.as_ref().and_then(PluginRuntime::safeguards);
        let peers_changed = safeguards.is_some_and(|it| it.set_peers(resource.peer_claims(&active.plugin, all)));
        if let Some(running) = &self.cleaning_up {
            if peers_changed {
                running.resync();
            }
            let terminating = running.runtime().finalizer_census().terminating;
            if !terminating.is_empty() {
                return Progress::Waiting(cleaning_up(&terminating));
            }
        }
        let api = match context.identity(resource.name(), spec) {
            Ok(api) => api,
            Err(reason) => return cannot_release(reason.message),
        };
        let watched = union(watched, &spec.namespaces);
        let saw_everything = former_namespaces(&watched, &spec.namespaces).is_none()
            && resource.tracking().is_none_or(|tracking| tracking.abandoned.is_empty());
        let spared = match resource.release_parents(&api, &watched, all, true, false).await {
            Ok(Released { released, spared, left }) => {
                for entry in left {
                    tracing::warn!(entry, "left behind");
                }
                tracing::info!(parents = released.len(), "finalizers released");
                spared
            }
            Err(_) if saw_everything && self.saw_no_finalizer() => Vec::new(),
            Err(error) => return cannot_release(error.message),
        };
        if spared.is_empty() {
            self.stop().await;
            return roles
                .release(&api, &watched)
                .await
                .map_or_else(|error| cannot_release(error.message), |()| Progress::Done);
        }
        let Some(stopped) = &self.stopped else { return Progress::NeedsRevision(cleaning_up(&spared)) };
        let duty = Duty::FinalizeAll(stopped.policy.scope());
        self.cleaning_up.get_or_insert_with(|| Running::start(stopped.with_duty(duty, watched)));
        Progress::Waiting(cleaning_up(&spared))
    }

    fn saw_no_finalizer(&self) -> bool {
        self.stopped.as_ref().is_some_and(|stopped| stopped.finalizer_census().is_known_empty())
    }

    pub async fn stop(&mut self) {
        if let Some(running) = self.cleaning_up.take() {
            running.stop().await;
        }
    }
}

impl Resource {
    /// Lets the ControllerPlugin itself go.
    pub async fn remove_finalizer(&self, api: &Api) -> Result<(), ApiError> {
        let remove = |_: &Object, names: &mut Vec<String>| names.retain(|name| name != FINALIZER);
        edit_finalizers(api, &controller_plugin::kind(), Object::clone(&self.object), remove).await.map(drop)
    }

    /// Leaves alone the parents that another ControllerPlugin of the same plugin answers for.
    pub async fn release_parents(
        &self,
        api: &Api,
        namespaces: &[String],
        all: &Resources,
        spare_terminating: bool,
        dry_run: bool,
    ) -> Result<Released, Error> {
        let Some((active, scope)) = self.status.active.as_ref().zip(self.scope()) else {
            return Ok(Released::default());
        };
        let release = Release {
            plugin: &active.plugin,
            controllers: &active.controllers,
            namespaces,
            scope,
            peers: self.peer_claims(&active.plugin, all),
            successors: &[],
            spare_terminating,
            dry_run,
        };
        let mut result = release.run(api).await?;
        let mut others = self.tracking().unwrap_or_default();
        if let Some(target) = self.status.incoming() {
            others.abandon(&target.record.plugin, &target.record.controllers, &active.controllers);
        }
        for (plugin, controllers) in &others.abandoned {
            for controller in controllers {
                let has_heir = *plugin == active.plugin && active.controllers.iter().any(|it| it.is_same(controller));
                let is_incoming = self
                    .status
                    .incoming()
                    .is_some_and(|it| it.record.controllers.iter().any(|it| it.is_same(controller)));
                let controllers = std::slice::from_ref(controller);
                let spare_terminating = spare_terminating && (has_heir || is_incoming);
                let earlier = Release { plugin, controllers, spare_terminating, ..release.clone() }.run(api).await?;
                result.released.extend(earlier.released);
                result.spared.extend(earlier.spared);
                result.left.extend(earlier.left);
            }
        }
        Ok(result)
    }

    /// Tells the host that the parents in these namespaces, or in all, have been released. It may be unable to look.
    pub async fn record_release(&self, api: &Api, namespaces: &[String]) -> Result<(), ApiError> {
        let kind = controller_plugin::kind();
        loop {
            let Some(live) = api.get(&kind, &self.object.key).await? else { return Ok(()) };
            let live = Self::new(live.object.into());
            let Some(mut tracking) = live.status.tracking.clone() else { return Ok(()) };
            tracking.give_up(namespaces);
            if namespaces.is_empty() {
                tracking.give_up(&tracking.awaited_namespaces.clone());
                tracking.abandoned.clear();
            }
            if live.status.tracking.as_ref() == Some(&tracking) {
                return Ok(());
            }
            let mut status = live.object.field("status");
            status["tracking"] = json!(tracking);
            let resource_version = live.object.meta().resource_version.clone();
            let write = Write::Status { status, resource_version, manager: "windlass/release".into() };
            match api.write(&kind, &self.object.key, &write, false).await {
                Err(error) if error.is_stale() => {}
                written => return written.map(drop),
            }
        }
    }

    /// Takes the host's finalizer off the plugin's Roles and RoleBindings in these namespaces.
    pub async fn release_roles(&self, api: &Api, namespaces: &[String]) -> Result<(), Error> {
        let name = role_name(self.object.key.namespace().unwrap_or_default(), self.name());
        for namespace in namespaces {
            let about = format!("the Role and RoleBinding {namespace}/{name}");
            unprotect(api, &name, namespace).await.map_err(|error| error.about(about))?;
        }
        Ok(())
    }
}
