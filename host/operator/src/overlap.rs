//! Finds two ControllerPlugins that would run one controller on the same parents. The later one yields.

use windlass_core::crd::controller_plugin::{Active, ActiveController};

use crate::{
    reason::Reason,
    resource::{Resource, Resources},
};

/// Creation times have whole seconds. Within a second, a plugin that has run goes first.
fn precedence(resource: &Resource) -> (String, bool, &str) {
    (resource.created(), resource.status.active.is_none(), resource.name())
}

pub(crate) fn check(ours: &Resource, record: &Active, all: &Resources) -> Result<(), Reason> {
    let Active { plugin, controllers, resident, .. } = record;
    let Some(spec) = ours.effective_spec() else { return Ok(()) };
    let runs_the_same = |other: &Resource| match &other.status.active {
        Some(active) => {
            let shared = |theirs: &ActiveController| {
                controllers.iter().any(|ours| ours.name == theirs.name && ours.parent.same_objects(&theirs.parent))
            };
            active.plugin == *plugin && (*resident || active.resident || active.controllers.iter().any(shared))
        }
        // It may be loading at this moment.
        None => {
            let stalled = other.status.condition("Stalled")["status"] == "True";
            !stalled && other.spec.as_ref().is_ok_and(|theirs| theirs.image == spec.image)
        }
    };
    let earlier = all.values().find(|other| {
        other.name() != ours.name()
            && runs_the_same(other)
            && !other.is_suspended()
            && !other.is_released()
            && precedence(other) < precedence(ours)
            && other.scope().zip(ours.scope()).is_some_and(|(theirs, ours)| theirs.overlaps(&ours))
    });
    earlier.map_or(Ok(()), |earlier| {
        let message = format!(
            "it overlaps the earlier ControllerPlugin {}, which runs plugin {plugin} on the same parents; give them \
             different namespaces or selectors, or suspend one",
            earlier.name()
        );
        Err(Reason::new("Overlap", message))
    })
}
