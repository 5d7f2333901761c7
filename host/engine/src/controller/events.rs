//! Turns what the caches report into wakes of one controller's parents.

use windlass_cluster::{Cache, Listener};
use windlass_core::object::{
    Object,
    mark::{self, Reading},
};

use super::{
    informers::Informers,
    queue::Priority,
    worker::{Controller, priority_of},
};

/// Some built-in kinds have no generation.
fn is_edit(old: &Object, new: &Object) -> bool {
    let respecified = || !new.full || old.field("spec") != new.field("spec");
    old.generation != new.generation
        || old.terminating != new.terminating
        || (new.generation.is_none() && respecified())
}

fn has_crd(informers: &Informers, name: &str) -> bool {
    name == informers.spec.controller().parent.resource()
        || informers.spec.revision.manifest().crds.iter().any(|crd| crd["metadata"]["name"] == name)
}

impl Listener for Controller {
    fn changed(&self, cache: &Cache, old: Option<&Object>, new: Option<&Object>) {
        let states: Vec<&Object> = old.into_iter().chain(new).collect();
        let Some(latest) = states.last() else { return };
        let lineup = self.lineup();
        let own_write = Some((latest.uid_hash, new.map_or(0, |new| new.version)));
        let is_only_status =
            old.zip(new).is_some_and(|(old, new)| new.substance().is_some_and(|it| old.substance() == Some(it)));
        let mut needs_pass = false;
        for informers in lineup.all().filter(|informers| informers.holds_parents(cache.id)) {
            for parent in &states {
                informers.note_parent(parent);
            }
            if new.is_none() {
                informers.forget_parent(&latest.key);
                self.instruments.troubles.forget(&latest.key);
            }
            needs_pass |= states.iter().any(|parent| informers.needs_pass(parent));
        }
        if needs_pass {
            if new.is_none() {
                self.orphaning.lock().remove(&latest.uid_hash);
            } else if latest.terminating && latest.meta().is_orphaning() {
                self.orphaning.lock().insert(latest.uid_hash);
            }
            let priority = match old.zip(new) {
                Some((old, new)) if is_edit(old, new) => Priority::Edit,
                Some(_) if is_only_status => Priority::Change,
                _ => Priority::Parent,
            };
            self.wake(&latest.key, priority, own_write);
        }
        let informers = lineup.first();
        if cache.id == informers.host.schemas.crds().cache().id && lineup.all().any(|it| has_crd(it, latest.key.name()))
        {
            self.resync();
        }
        let plugin = informers.spec.plugin_name();
        let mut woken = None;
        // The host's own decisions never depend on a child's status, and a plugin that has read it has subscribed.
        for child in states.iter().filter(|child| !is_only_status && child.label(mark::LABEL) == Some(plugin)) {
            if woken.replace(&child.owners) != Some(&child.owners)
                && let Reading::Mark(mark) = child.meta().mark()
                && mark.controller == informers.spec.controller().name
                && informers.may_cover(&mark.parent.key)
                && mark.child.key == child.key
                && mark.child.kind == cache.key.kind.kind
            {
                self.wake(&mark.parent.key, Priority::Change, own_write);
            }
        }
        let readers = self.reads.lock().concerned(cache.id, &states);
        for (parent, by_desire) in readers {
            self.wake(&parent, Priority::Change, if by_desire { None } else { own_write });
        }
    }

    fn reset(&self, cache: &Cache) {
        if self.lineup().all().any(|informers| informers.holds_parents(cache.id)) {
            self.queue.lock().forget_history();
            self.orphaning.lock().clear();
        }
    }

    fn loading(&self, cache: &Cache, object: &Object) {
        let is_edited = |informers: &Informers| {
            informers.holds_parents(cache.id)
                && informers.covers(object)
                && priority_of(informers, object) == Priority::Edit
        };
        if self.lineup().all().any(|informers| is_edited(informers)) {
            self.wake(&object.key, Priority::Edit, None);
        }
    }

    fn availability_changed(&self, cache: &Cache) {
        let lineup = self.lineup();
        let ours = lineup.all().flat_map(|informers| informers.all()).find(|informer| informer.cache().id == cache.id);
        let Some(availability) = ours.and_then(|informer| informer.availability()) else { return };
        let cause = availability.err().map(|failure| failure.cause);
        let before = match &cause {
            Some(cause) => self.failing.lock().insert(cache.id, cause.clone()),
            None => self.failing.lock().remove(&cache.id),
        };
        if before != cause || lineup.all().any(|informers| informers.holds_parents(cache.id)) {
            self.resync();
        }
    }
}
