//! Finds what a parent has left in the cluster, from marks and field managers alone.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;
use windlass_core::{
    abi::error::{Cause, Error},
    object::{Id, Kind, Object, mark::Mark, owner::Claim},
    plugin::manifest::Grant,
};

use super::Pass;
use crate::world::Answer;

pub(super) struct Marked<'a> {
    pub kind: &'a Kind,
    pub object: Arc<Object>,
    pub mark: Box<Mark>,
}

pub(super) struct Survey<T> {
    pub found: Vec<T>,
    /// Set if some kind could not be listed, so that there may be more.
    pub unseen: Option<Error>,
}

impl<T> Survey<T> {
    pub fn complete(self) -> Answer<Vec<T>> {
        self.unseen.map_or(Ok(self.found), Err)
    }
}

impl Pass {
    /// Each object once, even if its kind is declared at two versions, and only where the manifest reaches: a mark
    /// forged elsewhere must not direct a deletion there.
    async fn survey<'a>(&self, grants: Vec<&'a Grant>, patches: bool) -> Survey<(&'a Kind, Id, Arc<Object>)> {
        let mut survey = Survey { found: Vec::new(), unseen: None };
        let (mut ids, owner) = (HashSet::new(), self.owner.index());
        let list = |grant: &&'a Grant| match patches {
            true => self.world.patched(&grant.resource, owner),
            false => self.world.marked(&grant.resource, owner),
        };
        // While caches load, each is a request.
        let lists = join_all(Vec::from_iter(grants.iter().map(list))).await;
        for (grant, listed) in grants.into_iter().zip(lists) {
            let kind = &grant.resource;
            match listed {
                Ok(objects) => {
                    let reached =
                        objects.into_iter().filter(|object| self.reach().covers(grant, object.key.namespace()));
                    let named = reached.map(|object| (kind, Id::new(kind, &object.key), object));
                    survey.found.extend(named.filter(|(_, id, _)| ids.insert(id.clone())));
                }
                Err(failure) if failure.cause == Cause::NotInstalled => {}
                Err(failure) => _ = survey.unseen.get_or_insert(failure),
            }
        }
        survey
    }

    pub(super) async fn marked_children(&self, wanted: impl Fn(&Id) -> bool + Send) -> Survey<Marked<'_>> {
        let controller = self.controller();
        let Survey { found, unseen } =
            self.survey(controller.writes.iter().chain(&controller.retired).collect(), false).await;
        let ours = found.into_iter().filter(|(_, id, _)| wanted(id)).filter_map(|(kind, id, object)| {
            match self.owner.claim(&id, object.meta()) {
                Claim::Ours(Some(mark)) => Some(Marked { kind, mark: Box::new(mark.clone()), object: object.clone() }),
                _ => None,
            }
        });
        Survey { found: ours.collect(), unseen }
    }

    /// Objects with a patch of ours that is to be withdrawn one day.
    pub(super) async fn patched_objects(&self) -> Survey<(&Kind, Id, Arc<Object>)> {
        let mut survey = self.survey(self.controller().patches.iter().collect(), true).await;
        survey.found.retain(|(_, _, object)| object.has_manager(&self.owner.patch_manager(true)));
        survey
    }

    /// A write whose answer was lost may have made a child that no cache shows yet, and that clean-up would miss.
    pub(super) async fn resolve_uncertain_writes(&self) -> Answer<()> {
        let uncertain = self.memory.lock().rare.as_ref().map(|rare| rare.uncertain.clone()).unwrap_or_default();
        for (kind, key) in &uncertain {
            match self.world.fetch(kind, key, None).await {
                Err(failure)
                    if matches!(failure.cause, Cause::Unavailable | Cause::TimedOut)
                        && self.parent.object.terminating =>
                {
                    return Err(failure.about(Id::new(kind, key)));
                }
                Err(failure) if matches!(failure.cause, Cause::Unavailable | Cause::TimedOut) => {}
                _ => self.memory.lock().rare().uncertain.retain(|other| (&other.0, &other.1) != (kind, key)),
            }
        }
        Ok(())
    }
}
