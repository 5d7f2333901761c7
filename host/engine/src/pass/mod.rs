//! One pass for one parent: ask the plugin what should exist, make it so, and ask what the status is.
//!
//! A crash at any write leaves nothing that the next pass cannot finish: the finalizer comes before the first child
//! that needs it, each child carries its own mark, and the finalizer goes last.

mod children;
mod cleanup;
mod events;
mod imports;
mod memory;
mod parent;
mod publish;
mod removal;
mod survey;
mod writing;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::Request,
        plan::Plan,
        report::{Next, Outcomes, Report, State},
    },
    children::desired::Desired,
    object::{Id, Kind, Object, owner::Owner},
    plugin::{manifest::Controller, scope::PassScope},
    text::some_of,
};
use windlass_sandbox::{Environment, Instance, Trap};

pub use self::memory::Memory;
use self::{children::Done, imports::Seen, parent::Parent};
use crate::{revision::ControllerSpec, world::World};

/// Something that the plugin cannot report itself, so the host says it on the parent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub reason: &'static str,
    pub message: String,
}

impl Trouble {
    fn new(reason: &'static str, message: impl ToString) -> Self {
        Self { reason, message: message.to_string() }
    }
}

/// How a pass went.
#[derive(Clone, Debug, Default)]
pub struct ReconcileResult {
    /// None means when something changes.
    pub next: Option<Next>,
    pub plan: Option<Plan>,
    pub outcomes: Outcomes,
    /// Children that are to go but have not yet, for a preview to count.
    pub condemned: Vec<Id>,
    pub report: Option<Report>,
    pub trouble: Option<Trouble>,
    /// Set if the sandbox stopped the plugin.
    pub trap: Option<&'static str>,
    /// The parent changed under the pass, which therefore stopped early.
    pub superseded: bool,
    pub guest_time: Duration,
    pub guest_memory: usize,
}

impl ReconcileResult {
    /// In words, if anything failed.
    pub fn failure(&self) -> Option<String> {
        let children = self.outcomes.children.iter().filter_map(|outcome| match &outcome.state {
            State::Failed(failure) => Some(failure.message.clone()),
            _ => None,
        });
        let host = self.trouble.as_ref().map(|trouble| trouble.message.clone());
        let mut all: Vec<_> = self.outcomes.error.iter().map(ToString::to_string).chain(children).collect();
        all.extend(host.filter(|host| !all.iter().any(|other| host.contains(other))));
        (!all.is_empty()).then(|| some_of(&all, 3))
    }
}

struct Pass {
    world: Arc<dyn World>,
    spec: Arc<ControllerSpec>,
    environment: Environment,
    owner: Owner,
    parent: Parent,
    seen: Mutex<Seen>,
    memory: Mutex<Memory>,
}

/// `memory` is what the previous pass for this parent left; it is only ever an economy, and may be empty.
pub async fn run(
    world: Arc<dyn World>,
    spec: Arc<ControllerSpec>,
    parent: Arc<Object>,
    environment: Environment,
    memory: &mut Memory,
) -> ReconcileResult {
    let mut result = ReconcileResult::default();
    let controller = spec.controller();
    let finalizers = || controller.finalizer_names(spec.plugin_name());
    let held = || parent.meta().finalizers.iter().any(|name| finalizers().contains(name));
    let parent = match parent.matches(&controller.selector) || held() {
        true => world.full(&controller.parent, parent).await,
        false => Ok(Some(parent)),
    };
    let parent = match parent {
        Ok(Some(parent)) => Parent::new(parent),
        Ok(None) => return result,
        Err(failure) => {
            result.outcomes.error = Some(failure);
            return ReconcileResult { next: Some(Next::Retry), ..result };
        }
    };
    if parent.meta.is_paused() {
        return result;
    }
    let owner =
        Owner::new(spec.plugin_name(), &controller.name, &controller.parent, &parent.object.key, &parent.meta.uid);
    let leaving = parent.object.terminating || !parent.object.matches(&controller.selector);
    let seen = Mutex::new(Seen::new(&spec, &parent.object));
    let mut remembered = std::mem::take(memory).for_parent(&parent.object);
    remembered.orphaning |= parent.object.terminating && parent.meta.is_orphaning();
    let remembered = Mutex::new(remembered);
    let pass = Arc::new(Pass { world, spec, environment, owner, parent, seen, memory: remembered });

    if let Err(failure) = pass.resolve_uncertain_writes().await {
        result.outcomes.error = Some(failure);
        result.next = Some(Next::Retry);
    } else if leaving {
        pass.clean_up(&mut result).await;
    } else {
        pass.reconcile(&mut result).await;
    }
    if pass.parent.is_superseded() {
        result = ReconcileResult { superseded: true, next: Some(Next::Retry), ..ReconcileResult::default() };
    }
    if pass.parent.was_seen_in_part() {
        result.next = Some(Next::Retry);
    }
    *memory = std::mem::take(&mut pass.memory.lock());
    result
}

async fn timed<T>(total: &mut Duration, call: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let result = call.await;
    *total += start.elapsed();
    result
}

impl Pass {
    fn controller(&self) -> &Controller {
        self.spec.controller()
    }

    fn parent_kind(&self) -> &Kind {
        &self.controller().parent
    }

    fn reach(&self) -> PassScope<'_> {
        PassScope { parent: &self.parent.object.key, settings: &self.spec.revision.settings }
    }

    fn now(&self) -> jiff::Timestamp {
        self.environment.now.and_then(|now| now.try_into().ok()).unwrap_or_else(jiff::Timestamp::now)
    }

    async fn instantiate(self: &Arc<Self>) -> Result<Instance, Trap> {
        let revision = &self.spec.revision;
        let request = Request {
            controller: self.controller().name.clone(),
            parent: self.parent.object.json().clone(),
            settings: revision.settings.json().clone(),
        };
        revision.plugin.instantiate(request, &self.spec.limits, self.clone(), &self.environment).await
    }

    fn note_trap(&self, result: &mut ReconcileResult, trap: &Trap) {
        result.trap = Some(trap.reason());
        result.trouble = Some(Trouble::new(trap.reason(), trap));
    }

    async fn reconcile(self: &Arc<Self>, result: &mut ReconcileResult) {
        if let Err(trap) = self.converse(result).await {
            self.note_trap(result, &trap);
        }
        if self.parent.is_superseded() {
            return;
        }
        let says_nothing =
            |report: &Report| report.body.is_none() && report.conditions.is_empty() && report.events.is_empty();
        if result.trouble.is_none() && result.report.as_ref().is_some_and(says_nothing) {
            result.trouble = result.failure().map(|failure| Trouble::new("ReconcileFailed", failure));
        }
        let asked = result.report.as_ref().and_then(|report| report.next);
        let fight = self.memory.lock().fight(Instant::now());
        let published = self.publish(result, fight, true).await;
        let must_retry = published.is_err() || result.trouble.is_some() || self.seen.lock().has_doubt();
        result.next = match asked {
            Some(Next::After(delay)) if must_retry => Some(Next::After(delay.min(self.memory.lock().next_backoff()))),
            _ if must_retry => Some(Next::Retry),
            None if result.failure().is_some() => Some(Next::Retry),
            asked => asked,
        };
        if let Err(failure) = published {
            result.trouble.get_or_insert(Trouble::new("StatusNotWritten", failure));
        }
    }

    async fn converse(self: &Arc<Self>, result: &mut ReconcileResult) -> Result<(), Trap> {
        // `desire` may make something outside the cluster, so the finalizer has to be there first.
        let guarded = if self.controller().finalize { self.add_finalizer().await } else { Ok(()) };
        if self.parent.is_superseded() {
            return Ok(());
        }
        if let Err(failure) = guarded {
            result.trouble = Some(Trouble::new("FinalizerNotAdded", failure));
            return Ok(());
        }
        let mut instance = timed(&mut result.guest_time, self.instantiate()).await?;
        let desired = timed(&mut result.guest_time, instance.desire()).await?;
        self.end_desire();
        match desired {
            Ok(plan) => self.act(plan, result).await,
            Err(failure) => result.outcomes.error = Some(self.redacted(failure)),
        }
        if self.parent.is_superseded() {
            return Ok(());
        }
        match timed(&mut result.guest_time, instance.status(result.outcomes.clone())).await? {
            Ok(report) => result.report = Some(report),
            Err(failure) => {
                let reason = if failure.cause == Cause::Invalid { "InvalidParent" } else { "PluginError" };
                result.trouble = Some(Trouble::new(reason, failure));
            }
        }
        result.guest_memory = instance.memory_bytes();
        Ok(())
    }

    async fn act(&self, plan: Plan, result: &mut ReconcileResult) {
        let most_children = self.spec.limits.children;
        let checked = Desired::check(&plan, self.controller(), &self.owner, self.reach(), most_children);
        result.plan = Some(plan);
        let desired_children = match checked {
            Ok(desired_children) => desired_children,
            Err(failure) => {
                let failure = failure.about("the plan is refused");
                result.trouble = Some(Trouble::new("PlanRefused", &failure));
                result.outcomes.error = Some(failure);
                return;
            }
        };
        if desired_children.need_finalizer()
            && let Err(failure) = self.add_finalizer().await
        {
            result.outcomes.error = Some(failure);
            return;
        }
        let (done, unseen) = self.settle_children(&desired_children, &mut result.condemned).await;
        result.trouble = unseen.map(|failure| Trouble::new("CannotPrune", failure));
        self.note_outcomes(done, result);
        if result.failure().is_none() && desired_children.prune && !desired_children.need_finalizer() {
            result.trouble =
                self.drop_needless_finalizer().await.err().map(|why| Trouble::new("FinalizerNotRemoved", why));
        }
    }

    fn note_outcomes(&self, done: Vec<Done>, result: &mut ReconcileResult) {
        for Done { mut outcome, object } in done {
            if let State::Failed(failure) = &mut outcome.state {
                *failure = self.redacted(failure.clone());
            }
            result.outcomes.children.push(outcome);
            self.seen.lock().outcome_objects.push(object);
        }
    }

    fn redacted(&self, failure: Error) -> Error {
        Error { message: self.redact(&failure.message), ..failure }
    }
}
