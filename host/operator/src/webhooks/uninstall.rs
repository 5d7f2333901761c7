//! Leaves nothing that points at the hooks of a ControllerPlugin that has gone.

use std::collections::BTreeSet;

use windlass_cluster::Api;
use windlass_core::{object::write::ApiError, plugin::manifest::HookType};
use windlass_webhooks::removal::{converted_crds, delete_configurations, end_conversion};

use crate::{context::Context, reason::Reason, resource::Resource};

/// The error says what the uninstall waits for.
pub(crate) async fn uninstall(context: &Context, resource: &Resource) -> Result<(), Reason> {
    let Some(api) = resource.effective_spec().and_then(|spec| context.identity(resource.name(), spec).ok()) else {
        return Ok(());
    };
    let remedy = format!("`windlass release {} --namespace {}`", resource.name(), context.namespace);
    let failed = |error: ApiError| {
        let message = format!("cannot remove its webhooks: {error}. Restore the plugin's rights, or run {remedy}");
        Reason::new("CannotRelease", message)
    };
    if let Some(why) = resource.end_conversions(&api, &context.host.api).await.map_err(failed)?.first() {
        return Err(Reason::new("ConversionInUse", format!("{why}. To uninstall all the same, run {remedy}")));
    }
    // Configurations may have been applied for a revision that never loaded, so the status is no proof that there are none.
    let are_gone = || context.endpoint(resource).is_none_or(|it| it.has_configuration(&HookType::ALL) == Some(false));
    match delete_configurations(&api, &resource.configuration_name(), &HookType::ALL).await {
        Err(error) if !(error.is(403) && are_gone()) => Err(failed(error)),
        _ => Ok(()),
    }
}

impl Resource {
    /// Returns why each conversion that stays is still needed.
    async fn end_conversions(&self, api: &Api, reader: &Api) -> Result<Vec<String>, ApiError> {
        let name = self.configuration_name();
        let mut crds = BTreeSet::from_iter(self.status.webhooks.clone().unwrap_or_default().declared.conversions);
        match converted_crds(reader, &name).await {
            Err(error) if error.is(403) => {}
            found => crds.extend(found?),
        }
        let mut needed = Vec::new();
        for crd in crds {
            needed.extend(end_conversion(api, reader, &name, &crd).await?);
        }
        Ok(needed)
    }

    /// Whether its finalizer still has webhooks to remove one day.
    pub fn keeps_webhooks(&self) -> bool {
        self.status.webhooks.is_some() && !self.object.terminating
    }

    /// Does in the host's place what an uninstall would, if this is being deleted. Returns why each conversion that
    /// stays is still needed.
    pub async fn release_webhooks(&self, api: &Api) -> Result<Vec<String>, ApiError> {
        if !self.object.terminating {
            return Ok(Vec::new());
        }
        match delete_configurations(api, &self.configuration_name(), &HookType::ALL).await {
            Err(error) if !(error.is(403) && self.status.webhooks.is_none()) => Err(error),
            _ => self.end_conversions(api, api).await,
        }
    }
}
