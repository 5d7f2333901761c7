//! What a controller has in the cluster, read from its caches as they last were. That works even after the right to
//! list a kind has gone, as it does when a new version's roles are applied before its preview.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use windlass_cluster::Informer;
use windlass_core::{
    abi::{error::Cause, plan::Lifetime},
    journal::{Journal, OldValues},
    object::{
        Id, Object,
        owner::{Claim, Owner},
    },
    plugin::{
        manifest::{Controller, Grant, Scope},
        scope::PassScope,
    },
};

use super::informers::Informers;
use crate::{client::Ownership, revision::ControllerSpec};

fn grants(controller: &Controller, ownership: Ownership) -> Vec<&Grant> {
    match ownership {
        Ownership::Children => controller.writes.iter().chain(&controller.retired).collect(),
        Ownership::Patches => controller.patches.iter().filter(|grant| grant.subresource.is_none()).collect(),
    }
}

/// Whether the owner would ever delete the object, or withdraw a patch from it.
fn needs_clean_up(owner: &Owner, id: &Id, object: &Object, ownership: Ownership) -> bool {
    match ownership {
        Ownership::Children => {
            matches!(owner.claim(id, object.meta()), Claim::Ours(Some(mark)) if mark.lifetime != Lifetime::Forever)
        }
        Ownership::Patches => object.has_manager(&owner.patch_manager(true)),
    }
}

impl Informers {
    pub(super) fn owner(&self, parent: &Object) -> Owner {
        let controller = self.spec.controller();
        Owner::new(self.spec.plugin_name(), &controller.name, &controller.parent, &parent.key, &parent.meta().uid)
    }

    /// The children that carry the parent's mark, of the kinds that can be listed.
    pub async fn children_of(&self, parent: &Object) -> Vec<Id> {
        let owner = self.owner(parent);
        let mut children = Vec::new();
        for grant in grants(self.spec.controller(), Ownership::Children) {
            for informer in self.for_owned(&grant.resource, Ownership::Children) {
                for object in informer.owned_by(owner.index()).await.unwrap_or_default() {
                    let object = object.unpack();
                    let id = Id::new(&grant.resource, &object.key);
                    if matches!(owner.claim(&id, object.meta()), Claim::Ours(Some(_))) {
                        children.push(id);
                    }
                }
            }
        }
        children
    }

    /// What this controller would clean up one day and `next`, its counterpart in a new revision, would not.
    pub async fn stranded_by(&self, next: Option<&ControllerSpec>) -> BTreeSet<String> {
        let mut parents: Vec<_> = self.all_parents().collect();
        // A parent that has left the scope may come back, whether or not it has a finalizer.
        parents.retain(|it| self.covers(it) || !self.safeguards.as_ref().is_some_and(|all| all.is_left_to_peer(it)));
        let owners: HashMap<u64, Owner> =
            parents.iter().map(|parent| self.owner(parent)).map(|owner| (owner.index(), owner)).collect();
        parents.retain(|it| self.covers(it) || self.is_left_to_us(it));
        let mut stranded = self.unfinalized(&parents, next);
        stranded.extend(parents.iter().flat_map(|parent| self.unrestored(parent, next)));
        for ownership in [Ownership::Children, Ownership::Patches] {
            for grant in grants(self.spec.controller(), ownership) {
                if !owners.is_empty() {
                    stranded.extend(self.unreachable(grant, ownership, &owners, next).await);
                }
            }
        }
        stranded
    }

    /// The places whose parents `stranded_by` knows nothing of, in words.
    pub async fn unseen_places(&self) -> Vec<String> {
        let mut places = Vec::new();
        for informer in &self.parents {
            if self.is_unseen(informer).await {
                let namespace = informer.cache().key.namespace.as_ref();
                places.push(namespace.map_or("other namespaces".into(), |name| format!("namespace {name}")));
            }
        }
        places
    }

    /// Whether there may be objects that the cache has never held.
    async fn is_unseen(&self, informer: &Informer) -> bool {
        let is_installed = !matches!(informer.availability(), Some(Err(error)) if error.cause == Cause::NotInstalled);
        is_installed && !informer.cache().was_ever_listed() && !self.is_in_deleted_namespace(informer).await
    }

    fn journal(&self, parent: &Object) -> Option<Journal> {
        let owner = self.owner(parent);
        Journal::read(&owner.journal_annotation(), &owner.parent, parent).ok()
    }

    pub fn has_outside_resource(&self, parent: &Object) -> bool {
        self.journal(parent).is_some_and(|it| it.resources.values().any(|entry| entry.unverified().id.is_some()))
    }

    /// The objects whose scale `next` could not put back. A scale leaves no field manager to find them by.
    fn unrestored(&self, parent: &Object, next: Option<&ControllerSpec>) -> Vec<String> {
        let patches = self.journal(parent).map(|journal| journal.patches).unwrap_or_default();
        let scales = patches.values().map(|entry| entry.unverified()).filter(|values| values.replicas.is_some());
        let is_lost = |values: &&OldValues| {
            next.is_none_or(|next| {
                let scope = PassScope { parent: &parent.key, settings: &next.revision.settings };
                values.grant(next.controller(), &scope).is_none()
            })
        };
        scales.filter(is_lost).map(|values| format!("the scale of {}", values.object)).collect()
    }

    fn unfinalized(&self, parents: &[Arc<Object>], next: Option<&ControllerSpec>) -> BTreeSet<String> {
        let ours = self.spec.controller();
        let name = ours.finalizer_name(self.spec.plugin_name());
        let is_known = next.is_some_and(|next| next.controller().finalizer_names(next.plugin_name()).contains(&name));
        let drops_finalize = ours.finalize && !next.is_some_and(|next| next.controller().finalize);
        let mut unfinalized = BTreeSet::new();
        for parent in parents.iter().filter(|parent| parent.meta().finalizers.contains(&name)) {
            if drops_finalize || (parent.terminating && !is_known) {
                unfinalized.insert(format!("the clean-up of {}", Id::new(&ours.parent, &parent.key)));
            }
        }
        unfinalized
    }

    async fn unreachable(
        &self,
        grant: &Grant,
        ownership: Ownership,
        owners: &HashMap<u64, Owner>,
        next: Option<&ControllerSpec>,
    ) -> Vec<String> {
        let kind = &grant.resource;
        let mut successors = next.map(|next| grants(next.controller(), ownership)).unwrap_or_default();
        successors.retain(|successor| successor.resource.same_objects(kind));
        let next_settings = &next.unwrap_or(&self.spec).revision.settings;
        let reaches_as_far = |successor: &&Grant| match (&grant.scope, &successor.scope) {
            (Scope::Parent, Scope::Parent) | (_, Scope::Any) => true,
            (Scope::Setting(old), Scope::Setting(new)) => {
                self.spec.revision.settings.namespace(old) == next_settings.namespace(new)
            }
            _ => false,
        };
        if successors.iter().any(reaches_as_far) {
            return Vec::new();
        }
        let mut unreachable = Vec::new();
        for informer in self.for_owned(kind, ownership) {
            if self.is_unseen(&informer).await {
                unreachable.push(format!("any {}, which the running revision cannot list", kind.kind));
            }
            for object in informer.last_seen() {
                let id = Id::new(kind, &object.key);
                for owner in object.owners.iter().filter_map(|index| owners.get(index)) {
                    let scope = PassScope { parent: &owner.parent.key, settings: next_settings };
                    let is_reached = successors.iter().any(|successor| scope.covers(successor, id.key.namespace()));
                    if !is_reached && needs_clean_up(owner, &id, &object, ownership) {
                        unreachable.push(id.to_string());
                    }
                }
            }
        }
        unreachable
    }
}
