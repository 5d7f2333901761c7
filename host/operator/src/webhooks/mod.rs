//! A ControllerPlugin's webhooks through its life. `status.webhooks` tells every replica what to serve.

mod loader;
mod preview;
mod rollout;
mod uninstall;

use std::sync::Arc;

use windlass_cluster::Api;
use windlass_core::{crd::controller_plugin::Spec, webhook::configuration};
use windlass_engine::{Revision, hooks::Hooks};
use windlass_resident::Resident;
use windlass_webhooks::Endpoint;

pub(crate) use self::{
    loader::Loaders,
    preview::{preview, preview_new_conversions},
    rollout::{Storage, check_conversions, check_reachable, describe, follow, wait_for_certificate},
    uninstall::uninstall,
};
use crate::{context::Context, reason::Reason, resource::Resource};

impl Resource {
    fn configuration_name(&self) -> String {
        configuration::name(self.object.key.namespace().unwrap_or_default(), self.name())
    }
}

impl Context {
    /// None if the status lists no webhooks.
    fn endpoint(&self, resource: &Resource) -> Option<Arc<Endpoint>> {
        resource.status.webhooks.as_ref()?;
        let endpoint = self.webhooks.open(&resource.configuration_name());
        endpoint.expect_url(&resource.object.field("metadata")["annotations"][configuration::WEBHOOK_URL]);
        Some(endpoint)
    }

    /// As `Residents::hooks`.
    pub(crate) fn hooks(
        &self,
        resource: &Resource,
        api: &Api,
        revision: Revision,
        spec: &Spec,
    ) -> Result<(Hooks, Option<Arc<Resident>>), Reason> {
        let policy = spec.policy().map_err(|error| Reason::new("InvalidSpec", error))?;
        let hooks = self.residents.hooks(&self.host, resource.name(), api, &revision, &policy.into());
        hooks.map_err(|error| Reason::new("InvalidSpec", error))
    }
}
