//! How each parent is doing, from the caches and its last pass.

use windlass_core::{
    abi::{
        error::{Cause, Error},
        report::State,
    },
    crd::{
        rollout_status::ShortHash,
        waves::{Health, Seen, Survey},
    },
    object::{Id, Key, Object, owner::Claim, selector::Selector},
    status::health::ailment,
};

use super::{informers::Informers, plugin::PluginRuntime};
use crate::{client::Ownership, pass::ReconcileResult};

impl PluginRuntime {
    /// Each parent is judged by the revision that serves it. An error if some cannot be listed, since they would pass for
    /// deleted ones.
    pub async fn survey(
        &self,
        canary: Option<&Selector>,
        is_wanted: impl Fn(ShortHash) -> bool,
    ) -> Result<Survey, Error> {
        let mut survey = Survey::new();
        for lineup in self.lineups() {
            for informers in lineup.all().filter(|it| it.spec.controller().has_parent()) {
                for parent in informers.parents().await? {
                    let id = lineup.id_of(&parent.key);
                    let hash = ShortHash::of_parent(&id);
                    if !is_wanted(hash) || lineup.has_moved(&parent.key) != lineup.is_next(informers) {
                        continue;
                    }
                    let health = informers.health(&parent, lineup.is_next(informers)).await;
                    let seen = survey.entry(hash).or_insert_with(|| Seen {
                        id,
                        rank: ShortHash::of(&parent.meta().uid),
                        is_canary: canary.is_some_and(|canary| parent.matches(canary)),
                        health: Health::Good,
                    });
                    seen.health = health.max(seen.health.clone());
                }
            }
        }
        Ok(survey)
    }
}

impl Informers {
    /// A pass that went well is remembered only for a parent that has just changed revisions.
    pub(super) fn note_pass(&self, parent: &Key, result: &ReconcileResult, has_moved: bool) {
        if result.stale.is_some() {
            return;
        }
        let blocked = result.outcomes.children.iter().find_map(|child| match &child.state {
            State::Blocked(why) => Some(format!("{} {} is blocked: {why}", child.kind, child.name)),
            _ => None,
        });
        let trouble = result.failure().map(|failure| format!("its pass failed: {failure}")).or(blocked);
        if has_moved || trouble.is_some() {
            self.last_passes.lock().insert(parent.clone(), trouble);
        } else {
            self.last_passes.lock().remove(parent);
        }
    }

    async fn health(&self, parent: &Object, has_moved: bool) -> Health {
        if parent.terminating || parent.meta().is_paused() {
            return Health::Unjudged;
        }
        // Read before the children, which the caches then show as that pass wrote them.
        let last_pass = self.last_passes.lock().get(&parent.key).cloned();
        let why = match last_pass {
            None if has_moved => return Health::Unserved,
            Some(Some(trouble)) => Some(trouble),
            _ => self.ailing_child(parent).await.or_else(|| ailment(&self.spec.controller().parent, parent)),
        };
        why.map_or(Health::Good, Health::Bad)
    }

    /// A patched object counts only if its kind is read too, since otherwise the cache lacks its status.
    async fn ailing_child(&self, parent: &Object) -> Option<String> {
        let owner = self.owner(parent);
        let controller = self.spec.controller();
        let written = controller.writes.iter().map(|grant| (&grant.resource, Ownership::Children));
        let patched = controller.patches.iter().map(|grant| (&grant.resource, Ownership::Patches));
        for (kind, ownership) in written.chain(patched).filter(|(kind, _)| !kind.holds_data()) {
            for informer in self.for_owned(kind, ownership) {
                let watched = &informer.cache().key;
                let is_elsewhere = watched.namespace.is_some()
                    && self.stays_in_parents_namespace(kind)
                    && watched.namespace.as_deref() != parent.key.namespace();
                if !watched.full || is_elsewhere {
                    continue;
                }
                let owned = match informer.owned_by(owner.index()).await {
                    Ok(owned) => owned,
                    Err(error) if error.cause == Cause::NotInstalled => continue,
                    Err(error) => return Some(format!("its children cannot be read: {error}")),
                };
                for object in owned.iter().map(|packed| packed.unpack()).filter(|object| !object.terminating) {
                    let id = Id::new(kind, &object.key);
                    let is_ours = match ownership {
                        Ownership::Children => matches!(owner.claim(&id, object.meta()), Claim::Ours(Some(_))),
                        Ownership::Patches => true,
                    };
                    if is_ours && let Some(why) = ailment(kind, &object) {
                        return Some(format!("{id}: {why}"));
                    }
                }
            }
        }
        None
    }
}
