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
    failure::{Cause, Failure},
    guest::Request,
    intent::Intents,
    manifest::{Controller, Kind},
    mark::Owner,
    object::{Id, Object},
    plan::Plan,
    report::{Next, Outcomes, Report, State},
    scope::Reach,
    text::some_of,
};
use windlass_sandbox::{Fault, Instance, Surroundings};

pub use self::memory::Memory;
use self::{children::Done, imports::Seen, parent::Parent};
use crate::{revision::Program, world::World};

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
pub struct Verdict {
    /// None means when something changes.
    pub next: Option<Next>,
    pub plan: Option<Plan>,
    pub outcomes: Outcomes,
    /// Children that are to go but have not yet, for a preview to count.
    pub condemned: Vec<Id>,
    pub report: Option<Report>,
    pub trouble: Option<Trouble>,
    /// Set if the sandbox stopped the plugin.
    pub fault: Option<&'static str>,
    /// The parent changed under the pass, which therefore stopped early.
    pub superseded: bool,
    pub guest_time: Duration,
    pub guest_memory: usize,
}

impl Verdict {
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
    program: Arc<Program>,
    surroundings: Surroundings,
    owner: Owner,
    parent: Parent,
    seen: Mutex<Seen>,
    memory: Mutex<Memory>,
}

/// `memory` is what the previous pass for this parent left; it is only ever an economy, and may be empty.
pub async fn run(
    world: Arc<dyn World>,
    program: Arc<Program>,
    parent: Arc<Object>,
    surroundings: Surroundings,
    memory: &mut Memory,
) -> Verdict {
    let mut verdict = Verdict::default();
    let controller = program.controller();
    let finalizers = || controller.finalizer_names(program.plugin_name());
    let held = || parent.meta().finalizers.iter().any(|name| finalizers().contains(name));
    let parent = match parent.matches(&controller.selector) || held() {
        true => world.whole(&controller.parent, parent).await,
        false => Ok(Some(parent)),
    };
    let parent = match parent {
        Ok(Some(parent)) => Parent::new(parent),
        Ok(None) => return verdict,
        Err(failure) => {
            verdict.outcomes.error = Some(failure);
            return Verdict { next: Some(Next::Retry), ..verdict };
        }
    };
    if parent.meta.is_paused() {
        return verdict;
    }
    let owner =
        Owner::new(program.plugin_name(), &controller.name, &controller.parent, &parent.object.key, &parent.meta.uid);
    let leaving = parent.object.terminating || !parent.object.matches(&controller.selector);
    let seen = Mutex::new(Seen::new(&program, &parent.object));
    let mut remembered = std::mem::take(memory).for_parent(&parent.object);
    remembered.orphaning |= parent.object.terminating && parent.meta.is_orphaning();
    let remembered = Mutex::new(remembered);
    let pass = Arc::new(Pass { world, program, surroundings, owner, parent, seen, memory: remembered });

    if let Err(failure) = pass.resolve_uncertain_writes().await {
        verdict.outcomes.error = Some(failure);
        verdict.next = Some(Next::Retry);
    } else if leaving {
        pass.clean_up(&mut verdict).await;
    } else {
        pass.reconcile(&mut verdict).await;
    }
    if pass.parent.is_superseded() {
        verdict = Verdict { superseded: true, next: Some(Next::Retry), ..Verdict::default() };
    }
    if pass.parent.was_seen_in_part() {
        verdict.next = Some(Next::Retry);
    }
    *memory = std::mem::take(&mut pass.memory.lock());
    verdict
}

async fn timed<T>(total: &mut Duration, call: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let result = call.await;
    *total += start.elapsed();
    result
}

impl Pass {
    fn controller(&self) -> &Controller {
        self.program.controller()
    }

    fn parent_kind(&self) -> &Kind {
        &self.controller().parent
    }

    fn reach(&self) -> Reach<'_> {
        Reach { parent: &self.parent.object.key, settings: &self.program.revision.settings }
    }

    fn now(&self) -> jiff::Timestamp {
        self.surroundings.now.and_then(|now| now.try_into().ok()).unwrap_or_else(jiff::Timestamp::now)
    }

    async fn instantiate(self: &Arc<Self>) -> Result<Instance, Fault> {
        let revision = &self.program.revision;
        let request = Request {
            controller: self.controller().name.clone(),
            parent: self.parent.object.json().clone(),
            settings: revision.settings.json().clone(),
        };
        revision.plugin.instantiate(request, &self.program.limits, self.clone(), &self.surroundings).await
    }

    fn note_fault(&self, verdict: &mut Verdict, fault: &Fault) {
        verdict.fault = Some(fault.reason());
        verdict.trouble = Some(Trouble::new(fault.reason(), fault));
    }

    async fn reconcile(self: &Arc<Self>, verdict: &mut Verdict) {
        if let Err(fault) = self.converse(verdict).await {
            self.note_fault(verdict, &fault);
        }
        if self.parent.is_superseded() {
            return;
        }
        let says_nothing =
            |report: &Report| report.body.is_none() && report.conditions.is_empty() && report.events.is_empty();
        if verdict.trouble.is_none() && verdict.report.as_ref().is_some_and(says_nothing) {
            verdict.trouble = verdict.failure().map(|failure| Trouble::new("ReconcileFailed", failure));
        }
        let asked = verdict.report.as_ref().and_then(|report| report.next);
        let fight = self.memory.lock().fight(Instant::now());
        let published = self.publish(verdict, fight, true).await;
        let must_retry = published.is_err() || verdict.trouble.is_some() || self.seen.lock().has_doubt();
        verdict.next = match asked {
            Some(Next::After(delay)) if must_retry => Some(Next::After(delay.min(self.memory.lock().next_backoff()))),
            _ if must_retry => Some(Next::Retry),
            None if verdict.failure().is_some() => Some(Next::Retry),
            asked => asked,
        };
        if let Err(failure) = published {
            verdict.trouble.get_or_insert(Trouble::new("StatusNotWritten", failure));
        }
    }

    async fn converse(self: &Arc<Self>, verdict: &mut Verdict) -> Result<(), Fault> {
        // `desire` may make something outside the cluster, so the finalizer has to be there first.
        let guarded = if self.controller().finalize { self.add_finalizer().await } else { Ok(()) };
        if self.parent.is_superseded() {
            return Ok(());
        }
        if let Err(failure) = guarded {
            verdict.trouble = Some(Trouble::new("FinalizerNotAdded", failure));
            return Ok(());
        }
        let mut instance = timed(&mut verdict.guest_time, self.instantiate()).await?;
        let desired = timed(&mut verdict.guest_time, instance.desire()).await?;
        self.end_desire();
        match desired {
            Ok(plan) => self.act(plan, verdict).await,
            Err(failure) => verdict.outcomes.error = Some(self.redacted(failure)),
        }
        if self.parent.is_superseded() {
            return Ok(());
        }
        match timed(&mut verdict.guest_time, instance.status(verdict.outcomes.clone())).await? {
            Ok(report) => verdict.report = Some(report),
            Err(failure) => {
                let reason = if failure.cause == Cause::Invalid { "InvalidParent" } else { "PluginError" };
                verdict.trouble = Some(Trouble::new(reason, failure));
            }
        }
        verdict.guest_memory = instance.memory_bytes();
        Ok(())
    }

    async fn act(&self, plan: Plan, verdict: &mut Verdict) {
        let most_children = self.program.limits.children;
        let checked = Intents::check(&plan, self.controller(), &self.owner, self.reach(), most_children);
        verdict.plan = Some(plan);
        let intents = match checked {
            Ok(intents) => intents,
            Err(failure) => {
                let failure = failure.about("the plan is refused");
                verdict.trouble = Some(Trouble::new("PlanRefused", &failure));
                verdict.outcomes.error = Some(failure);
                return;
            }
        };
        if intents.need_finalizer()
            && let Err(failure) = self.add_finalizer().await
        {
            verdict.outcomes.error = Some(failure);
            return;
        }
        let (done, unseen) = self.settle_children(&intents, &mut verdict.condemned).await;
        verdict.trouble = unseen.map(|failure| Trouble::new("CannotPrune", failure));
        self.note_outcomes(done, verdict);
        if verdict.failure().is_none() && intents.prune && !intents.need_finalizer() {
            verdict.trouble =
                self.drop_needless_finalizer().await.err().map(|why| Trouble::new("FinalizerNotRemoved", why));
        }
    }

    fn note_outcomes(&self, done: Vec<Done>, verdict: &mut Verdict) {
        for Done { mut outcome, object } in done {
            if let State::Failed(failure) = &mut outcome.state {
                *failure = self.redacted(failure.clone());
            }
            verdict.outcomes.children.push(outcome);
            self.seen.lock().outcome_objects.push(object);
        }
    }

    fn redacted(&self, failure: Failure) -> Failure {
        Failure { message: self.redact(&failure.message), ..failure }
    }
}
