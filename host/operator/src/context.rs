//! What every supervisor of one `windlass serve` shares.

use std::sync::Arc;

use windlass_core::crd::controller_plugin::SHARD_LABEL;
use windlass_engine::Host;
use windlass_registry::Registries;
use windlass_resident::Residents;
use windlass_sandbox::Sandbox;
use windlass_webhooks::Webhooks;

use crate::resource::Resource;

pub(crate) struct Context {
    pub host: Arc<Host>,
    pub webhooks: Arc<Webhooks>,
    pub residents: Arc<Residents>,
    pub sandbox: Sandbox,
    pub registries: Registries,
    pub namespace: String,
    pub shard: Option<String>,
    /// No plugin may act as this user.
    pub own_user: String,
}

impl Context {
    pub fn is_in_shard(&self, resource: &Resource) -> bool {
        resource.object.label(SHARD_LABEL).filter(|shard| !shard.is_empty()) == self.shard.as_deref()
    }
}
