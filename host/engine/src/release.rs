//! Takes a plugin's finalizers off its parents and leaves every child in place.

use futures::{StreamExt, TryStreamExt, stream};
use windlass_cluster::{Api, CacheKey, Filter};
use windlass_core::{
    abi::error::{Cause, Error},
    crd::{controller_plugin::ActiveController, peers::Peers, tracking::ParentScope},
    journal::{Journal, annotation},
    object::{Id, Object},
    plugin::{parents::is_stand_in, rbac},
};

use crate::{finalizers::edit_finalizers, safeguards::roles::namespace_is_gone};

const PARENTS_AT_ONCE: usize = 8;

#[derive(Clone, Default)]
pub struct Release<'a> {
    pub plugin: &'a str,
    pub controllers: &'a [ActiveController],
    /// Where to look. Without any, everywhere.
    pub namespaces: &'a [String],
    /// Outside it, a parent is released only if Windlass gave it the finalizer.
    pub scope: ParentScope,
    /// Others who run the same plugin, whose parents keep their finalizers.
    pub peers: Peers,
    /// A controller of the same name among these has its finalizer put in the place of the old ones.
    pub successors: &'a [ActiveController],
    /// Leaves alone the parents that are being deleted, so that their clean-up can finish.
    pub spare_terminating: bool,
    pub dry_run: bool,
}

#[derive(Default)]
pub struct Released {
    pub released: Vec<Id>,
    pub spared: Vec<Id>,
    /// The entries in the journals of the released parents that nothing will clean up now, in words.
    pub left: Vec<String>,
}

impl Release<'_> {
    pub async fn run(&self, api: &Api) -> Result<Released, Error> {
        let mut result = Released::default();
        for controller in self.controllers.iter().filter(|it| it.parent.namespaced || self.namespaces.is_empty()) {
            if is_stand_in(&controller.parent) {
                continue;
            }
            let parents = self.find(api, controller).await?;
            let is_let_go = |parent: &&Object| !(parent.terminating && self.spare_terminating);
            if !self.successors.iter().any(|it| it.is_same(controller)) {
                result.left.extend(parents.iter().filter(is_let_go).flat_map(|it| self.left_by(controller, it)));
            }
            let releases: Vec<_> = parents.into_iter().map(|parent| self.release(api, controller, parent)).collect();
            let outcomes: Vec<_> = stream::iter(releases).buffered(PARENTS_AT_ONCE).try_collect().await?;
            for (id, is_spared) in outcomes {
                if is_spared { &mut result.spared } else { &mut result.released }.push(id);
            }
        }
        Ok(result)
    }

    fn left_by(&self, controller: &ActiveController, parent: &Object) -> Vec<String> {
        let id = Id::new(&controller.parent, &parent.key);
        let Ok(mut journal) = Journal::read(&annotation(self.plugin, &controller.name), &id, parent) else {
            return vec![format!("{id}: a journal that cannot be read")];
        };
        journal.runs.clear();
        journal.describe().into_iter().map(|(key, state)| format!("{id}: {key}: {state}")).collect()
    }

    async fn find(&self, api: &Api, controller: &ActiveController) -> Result<Vec<Object>, Error> {
        let kind = &controller.parent;
        let mut parents = Vec::new();
        for namespace in rbac::parent_namespaces(kind, self.namespaces) {
            let what = CacheKey { kind: kind.clone(), namespace, filter: Filter::All, full: false };
            let listed = api.list(&what, |parent| {
                let is_ours = controller.must_finalize(self.plugin, &parent, self.scope.covers(&parent));
                if is_ours && !self.peers.answer_for(&parent) {
                    parents.push(parent);
                }
            });
            match (listed.await, &what.namespace) {
                (Err(error), Some(namespace)) if error.is(403) && namespace_is_gone(api, namespace).await => {}
                (Err(error), _) if error.cause != Cause::NotInstalled => return Err(error.about(kind)),
                _ => {}
            }
        }
        Ok(parents)
    }

    /// Returns the parent, and whether it was spared.
    async fn release(&self, api: &Api, controller: &ActiveController, parent: Object) -> Result<(Id, bool), Error> {
        let id = Id::new(&controller.parent, &parent.key);
        if self.dry_run {
            return Ok((id, false));
        }
        let new_name =
            self.successors.iter().find(|it| it.is_same(controller)).and_then(|successor| successor.finalizers.last());
        let edit = |parent: &Object, names: &mut Vec<String>| {
            if parent.terminating && self.spare_terminating {
                return;
            }
            names.retain(|name| !controller.finalizers.contains(name));
            if let Some(name) = new_name
                && !parent.terminating
                && !names.contains(name)
            {
                names.push(name.clone());
            }
        };
        let written = edit_finalizers(api, &controller.parent, parent, edit).await.map_err(|error| error.about(&id))?;
        Ok((id, self.spare_terminating && written.is_some_and(|parent| controller.holds(&parent))))
    }
}
