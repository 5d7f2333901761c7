//! A deleted ControllerPlugin leaves every child in place and releases the parents' finalizers.

use windlass_cluster::Api;
use windlass_core::{
    abi::error::Error,
    crd::controller_plugin::{self, FINALIZER},
    object::{Id, Object, write::ApiError},
};
use windlass_engine::{
    PluginRuntime,
    release::{Coverage, edit_finalizers, release},
};

use crate::{
    context::Context,
    reason::Reason,
    resource::{Resource, Resources},
};

impl Context {
    /// `stopped` is what ran until now. The rights often go together with the ControllerPlugin, and what it last saw
    /// then shows whether any are needed.
    pub(crate) async fn release(
        &self,
        resource: &Resource,
        stopped: Option<&PluginRuntime>,
        all: &Resources,
    ) -> Result<(), Reason> {
        match self.release_as_plugin(resource, all).await {
            Err(why) if stopped.is_none_or(PluginRuntime::may_hold_finalizers) => {
                let (name, namespace) = (resource.name(), &self.namespace);
                let message = format!(
                    "cannot release the parents' finalizers: {why}. Restore the plugin's rights, or run \
                     `windlass release {name} --namespace {namespace}`"
                );
                Err(Reason::new("CannotRelease", message))
            }
            _ => Ok(()),
        }
    }

    async fn release_as_plugin(&self, resource: &Resource, all: &Resources) -> Result<(), String> {
        let Some(spec) = resource.effective_spec().filter(|_| resource.status.last_good().is_some()) else {
            return Ok(());
        };
        let api = self.identity(resource.name(), spec).map_err(|reason| reason.message)?;
        let peers: Vec<_> = all.values().map(|peer| &**peer).collect();
        let released =
            resource.release_parents(&api, &spec.namespaces, &peers, false).await.map_err(|error| error.message)?;
        tracing::info!(parents = released.len(), "finalizers released");
        Ok(())
    }
}

impl Resource {
    /// Lets the ControllerPlugin itself go.
    pub async fn remove_finalizer(&self, api: &Api) -> Result<(), ApiError> {
        let remove = |names: &mut Vec<String>| names.retain(|name| name != FINALIZER);
        edit_finalizers(api, &controller_plugin::kind(), Object::clone(&self.object), remove).await.map(drop)
    }

    /// Spares the parents that one of `peers` covers with the same plugin.
    pub async fn release_parents(
        &self,
        api: &Api,
        namespaces: &[String],
        peers: &[&Self],
        dry_run: bool,
    ) -> Result<Vec<Id>, Error> {
        let Some((active, spec)) = self.status.active.as_ref().zip(self.effective_spec()) else {
            return Ok(Vec::new());
        };
        let is_heir = |peer: &&&Self| {
            let same_plugin = peer.status.active.as_ref().is_some_and(|theirs| theirs.plugin == active.plugin);
            same_plugin && peer.name() != self.name() && !peer.object.terminating
        };
        let heirs = peers.iter().filter(is_heir).filter_map(|heir| heir.effective_spec());
        let except: Vec<_> =
            heirs.filter_map(|spec| Some((spec.namespaces.clone(), spec.parent_selector().ok()?))).collect();
        let selector = &spec.parent_selector().map_err(Error::invalid)?;
        release(api, Coverage { controllers: &active.controllers, namespaces, selector, except: &except }, dry_run)
            .await
    }
}
