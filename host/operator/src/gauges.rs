//! What the metrics say about ControllerPlugins.

use std::sync::{Arc, Weak};

use tokio::sync::watch;
use windlass_core::abi::report::Condition;
use windlass_engine::{PluginHealth, Sample, Sampled};

use crate::{
    context::Context,
    resource::{Resource, Resources},
    status::State,
};

/// None for a plugin that was suspended on purpose, which must raise no alert.
pub(crate) fn health(resource: &Resource, state: &State, conditions: &[Condition]) -> Option<PluginHealth> {
    let lacks_something = |it: &Condition| it.type_ == "Ready" && matches!(&*it.reason, "Degraded" | "Unverified");
    let migrations = state.webhooks.iter().flat_map(|status| &status.migrations);
    (!resource.is_suspended()).then(|| PluginHealth {
        is_ready: state.runs.is_ok(),
        is_stalled: state.is_stalled(),
        is_degraded: conditions.iter().any(lacks_something),
        failing_migrations: migrations.filter(|migration| migration.error.is_some()).count(),
    })
}

/// Every host says which ControllerPlugins are its own. Nothing else shows one whose label names no shard.
#[derive(Default)]
pub(crate) struct Assignments(watch::Sender<Vec<(String, bool)>>);

impl Assignments {
    pub fn new(context: &Context) -> Arc<Self> {
        let assignments = Arc::<Self>::default();
        context.host.register(Arc::downgrade(&assignments) as Weak<dyn Sample>);
        assignments
    }

    pub fn update(&self, context: &Context, all: &Resources) {
        let wanted = all.values().filter(|resource| !resource.is_suspended());
        self.0.send_replace(wanted.map(|it| (it.name().to_owned(), context.is_in_shard(it))).collect());
    }
}

impl Sample for Assignments {
    fn sample(&self, sampled: &Sampled) {
        for (name, is_ours) in self.0.borrow().iter() {
            sampled.set_assigned(name, *is_ours);
        }
    }
}
