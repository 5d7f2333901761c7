//! The parent during a pass: confirming it with a live read, and its finalizers.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use windlass_core::{
    abi::error::{Cause, Error},
    object::{Meta, Object, write::Write},
};

use super::Pass;

/// Tries at a write that is guarded by a resourceVersion.
pub(super) const ATTEMPTS: usize = 4;

pub(super) struct Parent {
    /// As the plugin sees it.
    pub object: Arc<Object>,
    pub meta: Meta,
    /// After this pass's own writes and live reads.
    latest: Mutex<Arc<Object>>,
    superseded: AtomicBool,
    alive: OnceCell<Result<(), Error>>,
    unchanged: OnceCell<Result<(), Error>>,
}

impl Parent {
    pub fn new(object: Arc<Object>) -> Self {
        let (alive, unchanged) = (OnceCell::new(), OnceCell::new());
        Self {
            meta: object.meta().clone(),
            latest: Mutex::new(object.clone()),
            object,
            superseded: false.into(),
            alive,
            unchanged,
        }
    }

    pub fn latest(&self) -> Arc<Object> {
        self.latest.lock().clone()
    }

    pub fn set_latest(&self, object: Arc<Object>) {
        *self.latest.lock() = object;
    }

    /// Just after a CRD changes, a watch still prunes by the old schema. The answer to our own write then has the whole
    /// spec, and no event follows to say so.
    pub fn was_seen_in_part(&self) -> bool {
        let latest = self.latest();
        self.object.full
            && !Arc::ptr_eq(&latest, &self.object)
            && latest.generation == self.object.generation
            && latest.field("spec") != self.object.field("spec")
    }

    pub fn is_superseded(&self) -> bool {
        self.superseded.load(Ordering::Relaxed)
    }

    pub fn supersede(&self) -> Error {
        self.superseded.store(true, Ordering::Relaxed);
        Error::new(Cause::Conflict, "the parent has changed since this pass began")
    }

    pub fn has_finalizer(&self, names: &[String]) -> bool {
        self.latest().meta().finalizers.iter().any(|name| names.contains(name))
    }
}

/// What a plan or a deletion can follow from.
fn grounds(parent: &Object) -> Value {
    let metadata = parent.field("metadata");
    let content = parent.generation.map_or_else(|| metadata["resourceVersion"].clone(), Value::from);
    json!([content, parent.field("spec"), metadata["labels"], metadata["annotations"], parent.meta().is_orphaning()])
}

impl Pass {
    /// Reads the parent live. The pass is superseded if it has gone, been made again, or begun to be deleted.
    pub(super) async fn refresh_parent(&self) -> Result<Arc<Object>, Error> {
        let seen = &self.parent.object;
        let live = self
            .world
            .fetch(self.parent_kind(), &seen.key, Some(seen))
            .await
            .map_err(|why| why.about(&self.owner.parent))?;
        let same = |live: &Object| live.uid_hash == seen.uid_hash && live.terminating == seen.terminating;
        let live = Arc::new(live.map(|live| live.object).filter(same).ok_or_else(|| self.parent.supersede())?);
        self.parent.set_latest(live.clone());
        Ok(live)
    }

    /// Before anything is created.
    pub(super) async fn confirm_parent_alive(&self) -> Result<(), Error> {
        self.parent.alive.get_or_init(|| async { self.refresh_parent().await.map(drop) }).await.clone()
    }

    /// Before the first deletion of a pass.
    pub(super) async fn confirm_parent_unchanged(&self) -> Result<(), Error> {
        self.parent.unchanged.get_or_init(|| self.check_parent_unchanged()).await.clone()
    }

    pub(super) async fn check_parent_unchanged(&self) -> Result<(), Error> {
        let live = self.refresh_parent().await?;
        let live = if self.parent.object.full { live } else { live.without_body().into() };
        if grounds(&live) == grounds(&self.parent.object) { Ok(()) } else { Err(self.parent.supersede()) }
    }

    pub(super) async fn add_finalizer(&self) -> Result<(), Error> {
        let name = self.controller().finalizer_name(&self.owner.plugin);
        let add = |names: &mut Vec<String>| names.extend((!names.contains(&name)).then(|| name.clone()));
        self.edit_finalizers(add).await.map_err(|why| why.about(format!("cannot add the finalizer {name}")))
    }

    pub(super) async fn remove_finalizers(&self, gone: &[String]) -> Result<(), Error> {
        let remove = |names: &mut Vec<String>| names.retain(|name| !gone.contains(name));
        self.edit_finalizers(remove).await.map_err(|why| why.about("cannot remove the finalizer"))
    }

    async fn edit_finalizers(&self, edit: impl Fn(&mut Vec<String>)) -> Result<(), Error> {
        for _ in 0..ATTEMPTS {
            let Some(body) = self.parent.latest().meta().finalizer_patch(&edit) else { return Ok(()) };
            let write = Write::Merge { body, manager: self.owner.manager() };
            match self.world.write(self.parent_kind(), &self.parent.object.key, &write).await {
                Ok(written) => {
                    written.into_iter().for_each(|written| self.parent.set_latest(written));
                    return Ok(());
                }
                Err(error) if error.is_stale() => self.refresh_parent().await?,
                Err(error) => return Err(error.into()),
            };
        }
        Err(self.parent.supersede())
    }
}
