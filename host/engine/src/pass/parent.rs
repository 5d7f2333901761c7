//! The parent during a pass, and the live reads that confirm it.

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use windlass_core::{
    children::op::Op,
    object::Object,
    status::{conclude::Circumstances, error::Stale},
};

use super::{
    error::{ATTEMPTS, StepResult},
    state::ParentState,
};
use crate::{client::context::Context, guest::Guest};

/// What every stage of a pass is given.
pub(super) struct Pass {
    pub context: Arc<Context>,
    pub parent: Parent,
    /// Fixed in an offline test.
    pub now: Option<jiff::Timestamp>,
}

impl Pass {
    pub fn now(&self) -> jiff::Timestamp {
        self.now.unwrap_or_else(jiff::Timestamp::now)
    }

    pub fn circumstances(&self, guest: &Guest, state: &mut ParentState) -> Circumstances {
        Circumstances {
            owns_status: self.context.controller().owns_status,
            warming_up: self.context.reader.is_warming_up(),
            transient_read_error: guest.reads().transient_error,
            contested: state.contested(Instant::now()),
        }
    }
}

pub(super) struct Parent {
    context: Arc<Context>,
    /// As the plugin sees it.
    pub object: Arc<Object>,
    /// After this pass's own writes and live reads.
    latest: Mutex<Arc<Object>>,
    had_status: OnceLock<bool>,
    alive: OnceCell<StepResult<()>>,
    unchanged: OnceCell<StepResult<()>>,
}

impl Parent {
    pub fn new(context: Arc<Context>, object: Arc<Object>) -> Self {
        Self {
            context,
            latest: Mutex::new(object.clone()),
            object,
            had_status: OnceLock::new(),
            alive: OnceCell::new(),
            unchanged: OnceCell::new(),
        }
    }

    pub fn latest(&self) -> Arc<Object> {
        self.latest.lock().clone()
    }

    pub fn had_status(&self) -> bool {
        *self.had_status.get_or_init(|| !self.object.field("status").is_null())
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

    /// Reads the parent live. The pass is stale if the parent has gone, been created again, or begun to be deleted.
    async fn refresh(&self) -> StepResult<Arc<Object>> {
        let seen = &self.object;
        let live = self.context.fetch(&self.context.controller().parent, &seen.key, Some(seen)).await;
        match live.map_err(|error| error.about(&self.context.owner.parent))? {
            Some(live) if live.uid_hash == seen.uid_hash && live.terminating == seen.terminating => {
                *self.latest.lock() = live.clone();
                Ok(live)
            }
            _ => Err(Stale::Parent.into()),
        }
    }

    /// Comes before anything is created. One read serves the whole pass.
    pub async fn confirm_alive(&self) -> StepResult<()> {
        self.alive.get_or_init(|| async { self.refresh().await.map(drop) }).await.clone()
    }

    /// Comes before the first deletion of a pass.
    pub async fn confirm_unchanged(&self) -> StepResult<()> {
        self.unchanged.get_or_init(|| self.check_unchanged()).await.clone()
    }

    pub async fn check_unchanged(&self) -> StepResult<()> {
        let live = self.refresh().await?;
        let live = if self.object.full { live } else { live.without_body().into() };
        if inputs(&live) == inputs(&self.object) { Ok(()) } else { Err(Stale::Parent.into()) }
    }

    /// Sends the write that `op` makes from the latest state of the parent, and again from a newer one after a
    /// conflict. Returns whether anything was sent.
    pub async fn write(&self, mut op: impl FnMut(&Object) -> Option<Op>) -> StepResult<bool> {
        for _ in 0..ATTEMPTS {
            let Some(op) = op(&self.latest()) else { return Ok(false) };
            match self.context.execute(&self.context.controller().parent, &self.object.key, op).await {
                Ok(Some(written)) => {
                    *self.latest.lock() = written;
                    return Ok(true);
                }
                Ok(None) => return Ok(true),
                Err(error) if error.is_stale() => self.refresh().await?,
                Err(error) => return Err(error.into()),
            };
        }
        Err(Stale::Retries.into())
    }
}

/// The parts of a parent that a plan or a deletion can depend on.
fn inputs(parent: &Object) -> Value {
    let metadata = parent.field("metadata");
    let content = parent.generation.map_or_else(|| metadata["resourceVersion"].clone(), Value::from);
    json!([content, parent.field("spec"), metadata["labels"], metadata["annotations"], parent.meta().is_orphaning()])
}
