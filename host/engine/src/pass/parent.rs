//! The parent during a pass, and the live reads that confirm it.

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use windlass_cluster::Live;
use windlass_core::{
    abi::error::Error,
    children::op::Op,
    object::Object,
    status::{conclude::Circumstances, error::Stale},
};

use super::{
    error::{ATTEMPTS, StepResult},
    journal::Notes,
    options::Options,
    refusals::Refusals,
    state::ParentState,
};
use crate::{client::context::Context, guest::Guest};

/// What every stage of a pass is given.
pub(crate) struct Pass {
    pub context: Arc<Context>,
    pub(super) parent: Parent,
    pub(super) options: Options,
    pub(super) journal: Mutex<Notes>,
    pub(super) refusals: Refusals,
}

impl Pass {
    pub fn new(context: Context, parent: Arc<Object>, options: &Options) -> Self {
        let context = Arc::new(context);
        let parent = Parent::new(context.clone(), parent);
        Self { parent, context, options: options.clone(), journal: Mutex::default(), refusals: Refusals::default() }
    }

    pub fn now(&self) -> jiff::Timestamp {
        self.options.environment.now.and_then(|now| now.try_into().ok()).unwrap_or_else(jiff::Timestamp::now)
    }

    pub fn circumstances(&self, guest: &Guest, state: &mut ParentState) -> Circumstances {
        let reads = guest.reads();
        Circumstances {
            owns_status: self.context.controller().owns_status,
            warming_up: self.context.reader.is_warming_up(),
            transient_read_error: reads.transient_error,
            side_effects: reads.side_effects,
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
    /// Children are written side by side, and their writes to the parent would conflict with one another.
    writing: tokio::sync::Mutex<()>,
}

impl Parent {
    pub fn new(context: Arc<Context>, object: Arc<Object>) -> Self {
        Self {
            context,
            latest: Mutex::new(object.clone()),
            object,
            had_status: OnceLock::new(),
            alive: OnceCell::new(),
            writing: Default::default(),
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

    /// Reads the parent live. The pass is stale if the parent has gone or been created again.
    async fn refresh(&self) -> StepResult<Live> {
        let seen = &self.object;
        if !self.context.controller().has_parent() {
            return Ok(Object::clone(seen).into());
        }
        let live = self.context.reader.fetch(&self.context.controller().parent, &seen.key, Some(seen)).await;
        let live = live.map_err(|error| error.about(&self.context.owner.parent))?;
        let live = live.filter(|live| live.object.uid_hash == seen.uid_hash).ok_or(Stale::Parent)?;
        *self.latest.lock() = live.object.clone().into();
        Ok(live)
    }

    /// As `refresh`, and the pass is also stale if the parent's deletion has begun since.
    async fn refresh_alive(&self) -> StepResult<Live> {
        let live = self.refresh().await?;
        if live.object.terminating == self.object.terminating { Ok(live) } else { Err(Stale::Parent.into()) }
    }

    /// Comes before anything is created. One read serves the whole pass.
    pub async fn confirm_alive(&self) -> StepResult<()> {
        self.alive.get_or_init(|| async { self.refresh_alive().await.map(drop) }).await.clone()
    }

    /// Comes before each batch of deletions, so that a long prune stops once the parent is put back or paused.
    pub async fn confirm_unchanged(&self) -> StepResult<()> {
        let live = self.refresh_alive().await?.object;
        let live = if self.object.full { live } else { live.without_body() };
        if self.inputs(&live) == self.inputs(&self.object) { Ok(()) } else { Err(Stale::Parent.into()) }
    }

    /// The parts of a parent that a plan or a deletion can depend on.
    fn inputs(&self, parent: &Object) -> Value {
        let mut metadata = parent.field("metadata");
        let mut annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
        annotations.remove(&self.context.owner.initial_annotation());
        annotations.remove(&self.context.owner.journal_annotation());
        let content = parent.generation.map_or_else(|| metadata["resourceVersion"].take(), Value::from);
        json!([content, parent.field("spec"), metadata["labels"], annotations, parent.meta().is_orphaning()])
    }

    /// Sends the write that `op` makes from the latest state of the parent, and again from a newer one after a
    /// conflict. Returns whether anything was sent.
    pub async fn write(&self, mut op: impl FnMut(&Object) -> Option<Op>) -> StepResult<bool> {
        let _turn = self.writing.lock().await;
        for _ in 0..ATTEMPTS {
            let Some(op) = op(&self.latest()) else { return Ok(false) };
            // These are worth storing on a parent that is being deleted, since `finalize` reads them.
            let is_for_finalize = matches!(op, Op::Status { .. } | Op::Journal { .. });
            if self.send(op).await? {
                return Ok(true);
            }
            if is_for_finalize {
                self.refresh().await?
            } else {
                self.refresh_alive().await?
            };
        }
        Err(Stale::Retries.into())
    }

    /// As `write`, for a write that sets `managedFields`. Caches hold only our own entries, so it reads the parent first.
    pub async fn write_with_managers(&self, op: impl Fn(&Object, Vec<Value>) -> Option<Op>) -> StepResult<()> {
        for _ in 0..ATTEMPTS {
            let live = self.refresh_alive().await?;
            _ = self.alive.set(Ok(()));
            let Some(op) = op(&live.object, live.managed_fields()) else { return Ok(()) };
            if self.send(op).await? {
                return Ok(());
            }
        }
        Err(Stale::Retries.into())
    }

    /// False after a conflict.
    async fn send(&self, op: Op) -> StepResult<bool> {
        if !self.context.controller().has_parent() {
            return Err(Error::invalid("this controller has no parent to store that on").into());
        }
        match self.context.execute(&self.context.controller().parent, &self.object.key, op).await {
            Ok(Some(written)) => *self.latest.lock() = written,
            Ok(None) => {}
            Err(error) if error.is_stale() => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }
}
