//! Which parents a controller is responsible for.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use windlass_cluster::Informer;
use windlass_core::{
    abi::error::{Cause, Error},
    crd::controller_plugin::ActiveController,
    object::{Id, Key, Object},
};

use super::informers::{Duty, Informers};
use crate::safeguards::{Tag, roles::namespace_is_deleted};

/// Where the parents are that have a plugin's finalizers.
#[derive(Default)]
pub struct FinalizerCensus {
    pub namespaces: BTreeSet<String>,
    pub has_cluster_scoped: bool,
    pub terminating: Vec<Id>,
    /// The single namespaces whose parents have been listed.
    pub listed: BTreeSet<String>,
    /// The namespaces whose parents have never been listed, where none stands for all, and why if that is known.
    pub unlisted: Vec<(Option<String>, Option<Cause>)>,
}

impl FinalizerCensus {
    pub fn is_known_empty(&self) -> bool {
        self.namespaces.is_empty() && !self.has_cluster_scoped && self.unlisted.is_empty()
    }
}

impl Informers {
    pub(crate) fn holds_parents(&self, cache: u64) -> bool {
        self.parents.iter().any(|informer| informer.cache().id == cache)
    }

    /// Goes by the namespace alone. Another shard's children may be in our caches.
    pub(crate) fn may_cover(&self, parent: &Key) -> bool {
        self.stand_in.is_some() || self.informer_of(parent).is_some()
    }

    fn informer_of(&self, parent: &Key) -> Option<&Arc<Informer>> {
        self.parents.iter().find(|informer| {
            informer.cache().key.namespace.as_deref().is_none_or(|namespace| Some(namespace) == parent.namespace())
        })
    }

    pub(super) fn is_terminating(&self, parent: &Key) -> bool {
        self.informer_of(parent).and_then(|informer| informer.held(parent)).is_some_and(|it| it.unpack().terminating)
    }

    /// Whether the controller reconciles the parent.
    pub(crate) fn covers(&self, parent: &Object) -> bool {
        self.duty == Duty::Reconcile && parent.matches(&self.policy.selector)
    }

    /// Whether the controller has to finalize a parent that it does not cover, because nobody else will.
    pub(super) fn is_left_to_us(&self, parent: &Object) -> bool {
        let Some(safeguards) = &self.safeguards else { return false };
        let in_scope = match &self.duty {
            Duty::FinalizeOutside(scope) if scope.covers_namespace_of(&parent.key) => return false,
            Duty::FinalizeAll(scope) => scope.covers(parent),
            Duty::Reconcile | Duty::FinalizeOutside(_) => false,
        };
        self.waits_for_us(parent, in_scope) && !safeguards.is_left_to_peer(parent)
    }

    fn waits_for_us(&self, parent: &Object, in_scope: bool) -> bool {
        let plugin = self.spec.plugin_name();
        let controller = || ActiveController {
            finalizers: self.spec.finalizer_names(),
            ..ActiveController::new(plugin, self.spec.controller())
        };
        !parent.meta().finalizers.is_empty() && controller().must_finalize(plugin, parent, in_scope)
    }

    pub(super) fn needs_pass(&self, parent: &Object) -> bool {
        self.covers(parent) || (parent.terminating && self.is_left_to_us(parent))
    }

    /// None if it does not exist, or if the controller has nothing to do for it.
    pub async fn parent(&self, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        let Some(informer) = self.informer_of(key) else {
            return Ok(self.stand_in.clone().filter(|it| it.key == *key && self.covers(it)));
        };
        Ok(self.get(informer, key).await?.filter(|parent| self.needs_pass(parent)))
    }

    /// Those that it covers, unpacked one at a time.
    pub async fn parents(&self) -> Result<impl Iterator<Item = Arc<Object>>, Error> {
        let mut parents = Vec::new();
        for informer in &self.parents {
            match informer.candidates(None, &self.policy.selector).await {
                Err(_) if self.is_in_deleted_namespace(informer).await => {}
                listed => parents.extend(listed?),
            }
        }
        let listed = parents.into_iter().map(|packed| Arc::new(packed.unpack()));
        let stand_in = self.stand_in.clone().filter(|it| self.covers(it));
        Ok(listed.filter(|parent| parent.matches(&self.policy.selector)).chain(stand_in))
    }

    /// The right to list in a namespace goes with the namespace, and so does whatever there was to list.
    pub(super) async fn is_in_deleted_namespace(&self, informer: &Informer) -> bool {
        let Some(namespace) = &informer.cache().key.namespace else { return false };
        namespace_is_deleted(&self.api, namespace).await
    }

    /// Covered or not, without waiting, and even if the right to list them has been lost.
    pub fn all_parents(&self) -> impl Iterator<Item = Arc<Object>> {
        self.parents.iter().flat_map(|informer| informer.last_seen()).chain(self.stand_in.clone())
    }

    pub(super) fn parents_unreadable(&self) -> Option<Error> {
        let errors: Option<Vec<Error>> = self.parents.iter().map(|informer| informer.availability()?.err()).collect();
        errors?.into_iter().next()
    }

    pub(super) fn tag(&self, parent: &Key) -> Tag {
        Tag::new(&self.spec.controller().name, parent)
    }

    /// Whether no controller has reported on the parent yet. Such a parent seldom has anything to lose, so its first pass
    /// stands in for a preview, and is kept from losing anything.
    pub fn is_untouched(&self, parent: &Object) -> bool {
        let controller = self.spec.controller();
        controller.owns_status
            && controller.has_parent()
            && controller.selects(parent)
            && parent.field("status").is_null()
    }

    pub fn is_previewed(&self, parent: &Object) -> bool {
        self.safeguards.as_ref().is_none_or(|it| it.gate.is_open(&self.spec.controller().name, parent))
    }

    /// The children that are still to be previewed, if the rest of the parent has been.
    pub fn undecided(&self, parent: &Key) -> Option<BTreeSet<Id>> {
        self.safeguards.as_ref()?.gate.undecided(&self.tag(parent))
    }

    pub fn mark_previewed(&self, parent: &Key, undecided: BTreeSet<Id>) {
        if let Some(safeguards) = &self.safeguards {
            safeguards.gate.open_except(self.tag(parent), undecided);
        }
    }

    /// Has the parent previewed before its next pass, and held if it would lose something.
    pub fn mark_unpreviewed(&self, parent: &Key) {
        if let Some(safeguards) = &self.safeguards {
            safeguards.gate.close(self.tag(parent));
        }
    }

    /// Whether the gate has to know of it. Most objects outside the manifest's selector have never been parents.
    pub(super) fn is_tracked(&self, parent: &Object) -> bool {
        self.covers(parent) || self.spec.controller().selects(parent)
    }

    /// A parent that is seen outside the selector is previewed when it comes in, since someone else may run it meanwhile.
    pub(super) fn note_parent(&self, parent: &Object) {
        self.parents_changed.store(true, Ordering::Relaxed);
        if let Some(safeguards) = &self.safeguards
            && self.duty == Duty::Reconcile
            && !self.covers(parent)
            && self.is_tracked(parent)
        {
            safeguards.gate.close(self.tag(&parent.key));
        }
    }

    pub(super) fn forget_parent(&self, parent: &Key) {
        self.unplanned.lock().remove(parent);
        self.last_passes.lock().remove(parent);
        if let Some(safeguards) = &self.safeguards {
            safeguards.gate.forget(&self.tag(parent));
        }
    }

    /// False if the parent's last real pass failed before it had a plan.
    pub fn plans_live(&self, parent: &Key) -> bool {
        !self.unplanned.lock().contains(parent)
    }

    /// The fields that the revision knows and that the live CRDs have ceased to serve.
    pub async fn hidden_fields(&self, since: Option<Instant>) -> Result<Vec<String>, Error> {
        let Some(safeguards) = &self.safeguards else { return Ok(Vec::new()) };
        safeguards.crds.hidden(&self.host, self.spec.revision.manifest(), self.spec.controller(), since).await
    }

    pub(super) fn unlisted(&self) -> impl Iterator<Item = (Option<String>, Option<Cause>)> {
        self.parents.iter().filter(|informer| !informer.cache().was_ever_listed()).map(|informer| {
            let cause = informer.availability().and_then(Result::err).map(|error| error.cause);
            (informer.cache().key.namespace.clone(), cause)
        })
    }

    pub(super) fn add_to_census(&self, census: &mut FinalizerCensus) {
        // Read before the parents, so that a list that ends in between does not pass for an empty one.
        let unlisted: Vec<_> = self.unlisted().filter(|(_, cause)| *cause != Some(Cause::NotInstalled)).collect();
        let mut finalized = self.finalized.lock();
        if self.parents_changed.swap(!unlisted.is_empty(), Ordering::Relaxed) {
            let is_ours = |parent: &Arc<Object>| match self.covers(parent) {
                true => self.waits_for_us(parent, true),
                false => self.is_left_to_us(parent),
            };
            *finalized = self.all_parents().filter(is_ours).map(|it| (it.key.clone(), it.terminating)).collect();
        }
        for (key, terminating) in finalized.iter() {
            match key.namespace() {
                Some(namespace) if census.namespaces.contains(namespace) => {}
                Some(namespace) => _ = census.namespaces.insert(namespace.to_owned()),
                None => census.has_cluster_scoped = true,
            }
            if *terminating {
                census.terminating.push(Id::new(&self.spec.controller().parent, key));
            }
        }
        census.listed.extend(self.policy.namespaces.iter().cloned());
        census.unlisted.extend(unlisted);
    }
}
