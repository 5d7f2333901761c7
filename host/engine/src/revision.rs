//! The code and settings that a pass runs.

use std::sync::Arc;

use windlass_core::children::memo::Memo;
use windlass_core::plugin::{
    limits::Limits,
    manifest::{Controller, Grant, Manifest, Scope},
    settings::Settings,
};
use windlass_sandbox::Plugin;

/// Code and settings count as one, because a change to either can change the plan.
#[derive(Clone)]
pub struct Revision {
    pub plugin: Plugin,
    pub settings: Settings,
}

/// One controller of a revision.
#[derive(Clone)]
pub struct ControllerSpec {
    pub revision: Revision,
    pub limits: Limits,
    /// Finalizers that an earlier revision of this controller gave, and that may not all have been renamed yet.
    pub(crate) inherited_finalizers: Vec<String>,
    pub(crate) memo: Arc<Memo>,
    index: usize,
    /// In place of the manifest's; see `clean_up_after`.
    widened: Option<Arc<Controller>>,
}

impl Revision {
    pub fn manifest(&self) -> &Manifest {
        self.plugin.manifest()
    }

    pub fn controller_specs(&self, limits: &Limits) -> impl Iterator<Item = ControllerSpec> {
        (0..self.manifest().controllers.len()).map(|index| ControllerSpec {
            revision: self.clone(),
            limits: limits.clone(),
            inherited_finalizers: Vec::new(),
            memo: Arc::default(),
            index,
            widened: None,
        })
    }
}

impl ControllerSpec {
    pub fn plugin_name(&self) -> &str {
        &self.revision.manifest().name
    }

    pub fn controller(&self) -> &Controller {
        self.widened.as_deref().unwrap_or(&self.revision.manifest().controllers[self.index])
    }

    /// Has the controller also prune the children, and withdraw the patches, that only `other` could have made.
    pub(crate) fn clean_up_after(&mut self, other: &Revision) {
        let Some(other) = other.controller_specs(&self.limits).find(|it| it.is_same_controller(self)) else { return };
        let mut ours = self.controller().clone();
        // The namespace that a setting names is known only to the revision that has the setting.
        let is_new = |grant: &&Grant, known: &[Grant]| {
            let covers = |it: &Grant| {
                it.resource.same_objects(&grant.resource)
                    && it.subresource == grant.subresource
                    && (it.scope == grant.scope || it.scope == Scope::Any)
            };
            !matches!(grant.scope, Scope::Setting(_)) && !known.iter().any(covers)
        };
        let known = [ours.writes.as_slice(), &ours.retired].concat();
        ours.retired.extend(other.controller().writes.iter().filter(|it| is_new(it, &known)).cloned());
        let known = ours.patches.clone();
        ours.patches.extend(other.controller().patches.iter().filter(|it| is_new(it, &known)).cloned());
        self.widened = Some(ours.into());
    }

    /// Every finalizer that the controller cleans up for.
    pub(crate) fn finalizer_names(&self) -> Vec<String> {
        [self.inherited_finalizers.clone(), self.controller().finalizer_names(self.plugin_name())].concat()
    }

    /// Whether the two would take each other's parents and children for their own.
    pub fn is_same_controller(&self, other: &Self) -> bool {
        let ours = self.controller();
        let theirs = other.controller();
        self.plugin_name() == other.plugin_name()
            && ours.name == theirs.name
            && ours.parent.same_objects(&theirs.parent)
    }
}
