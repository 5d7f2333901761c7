//! One revision of a resident plugin on this replica. Its webhooks and its controllers share one instance.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use windlass_cluster::Api;
use windlass_core::{abi::error::Error, crd::controller_plugin::Policy, text::cut};
use windlass_engine::{
    Host, Revision,
    hooks::{HookError, Hooks, Relay},
};

use crate::{
    gateway::Counts,
    guest::Instance,
    handover::Handover,
    keeper::Keeper,
    launch::{Launch, Problem},
    metrics,
};

/// A plugin that has failed counts as working once it has led for this long.
const RECOVERY: Duration = Duration::from_secs(10);
/// How long a failure stays in the status after that.
const REMEMBERED: Duration = Duration::from_secs(600);
/// How long a webhook call waits for a restart. The API server gives up after 10 s.
const RESTART_PATIENCE: Duration = Duration::from_secs(7);

/// Those of one process.
#[derive(Default)]
pub struct Residents(Mutex<Vec<Weak<Resident>>>);

/// It runs for as long as someone holds it. At first it only answers webhooks.
pub struct Resident {
    shared: Arc<Shared>,
    _keeper: AbortOnDropHandle<()>,
}

pub(crate) struct Shared {
    pub launch: Launch,
    pub wanted: watch::Sender<Wanted>,
    pub state: watch::Sender<State>,
    /// For the next instance that leads.
    pub handover: Mutex<Handover>,
    pub counts: Arc<Counts>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted {
    pub stands_by: bool,
    pub leads: bool,
}

#[derive(Default)]
pub(crate) struct State {
    /// None until it can serve.
    pub instance: Option<Arc<Instance>>,
    /// The instance may write.
    pub leads: bool,
    pub leading_since: Option<Instant>,
    pub not_ready: Option<String>,
    pub last_failure: Option<(Problem, Instant)>,
    /// By reason.
    pub failures: BTreeMap<&'static str, u64>,
    /// As the program has answered.
    pub metrics: Bytes,
}

impl Shared {
    pub fn note_failure(&self, problem: Problem) {
        self.state.send_modify(|state| {
            *state.failures.entry(problem.reason).or_default() += 1;
            state.last_failure = Some((problem, Instant::now()));
        });
    }
}

impl Residents {
    /// Starts it, unless it runs already.
    pub fn get(&self, launch: Launch) -> Arc<Resident> {
        let mut all = self.0.lock();
        all.retain(|resident| resident.strong_count() > 0);
        if let Some(running) = all.iter().filter_map(Weak::upgrade).find(|it| it.shared.launch.is_same(&launch)) {
            return running;
        }
        let span = tracing::info_span!(parent: None, "program", plugin = launch.name);
        let shared = Arc::new(Shared {
            launch,
            wanted: watch::Sender::default(),
            state: watch::Sender::default(),
            handover: Mutex::default(),
            counts: Arc::default(),
        });
        let keeper = tokio::spawn(Keeper::new(shared.clone()).run().instrument(span));
        let resident = Arc::new(Resident { shared, _keeper: AbortOnDropHandle::new(keeper) });
        all.push(Arc::downgrade(&resident));
        resident
    }

    /// The hooks of any plugin, and the program if it is a resident one. That runs for as long as either is held.
    pub fn hooks(
        &self,
        host: &Arc<Host>,
        name: &str,
        api: &Api,
        revision: &Revision,
        policy: &Arc<Policy>,
    ) -> Result<(Hooks, Option<Arc<Resident>>), Error> {
        let hooks = Hooks::live(host, api.clone(), revision.clone(), policy.clone())?;
        let launch = Launch::of(host, name, api, revision, policy).filter(|_| revision.manifest().has_webhooks());
        let resident = launch.map(|launch| self.get(launch));
        Ok((Hooks { relay: resident.clone().map(|it| it as Arc<dyn Relay>), ..hooks }, resident))
    }

    /// Adds the programs' metrics to the host's, which are in Prometheus's text format.
    pub fn add_metrics(&self, own: String) -> String {
        let all = Vec::from_iter(self.0.lock().iter().filter_map(Weak::upgrade));
        // During a reload two have one name, and the later one counts.
        let accepted = all.iter().map(|resident| &*resident.shared).filter(|it| it.wanted.borrow().stands_by);
        let by_name = BTreeMap::from_iter(accepted.map(|shared| (&shared.launch.name, shared)));
        metrics::merge(own, by_name.into_values().map(|shared| (&*shared.launch.name, metrics::families(shared))))
    }
}

impl Resident {
    /// Waits until it can serve, or has failed.
    pub async fn started(&self) -> Result<(), Problem> {
        let mut state = self.shared.state.subscribe();
        _ = state.wait_for(|state| state.instance.is_some() || state.last_failure.is_some()).await;
        let state = state.borrow();
        state.last_failure.clone().filter(|_| state.instance.is_none()).map_or(Ok(()), |(problem, _)| Err(problem))
    }

    /// Lets it run what an operator runs on every replica, now that its revision has been accepted.
    pub fn stand_by(&self) {
        self.shared.wanted.send_modify(|wanted| wanted.stands_by = true);
    }

    pub fn lead(self: &Arc<Self>, handover: Handover) -> Leadership {
        *self.shared.handover.lock() = handover;
        self.shared.wanted.send_replace(Wanted { stands_by: true, leads: true });
        Leadership(self.clone())
    }

    async fn instance(&self) -> Result<Arc<Instance>, String> {
        let mut state = self.shared.state.subscribe();
        let serving = |state: &State| state.instance.clone().filter(|instance| !instance.has_ended());
        _ = self.started().await;
        _ = timeout(RESTART_PATIENCE, state.wait_for(|state| serving(state).is_some())).await;
        let state = state.borrow();
        serving(&state)
            .ok_or_else(|| state.last_failure.as_ref().map_or("it is still starting".into(), |it| it.0.to_string()))
    }
}

#[async_trait]
impl Relay for Resident {
    async fn post(&self, path: &str, review: &[u8]) -> Result<Value, HookError> {
        let subject = format!("plugin {}, webhook {path}", self.shared.launch.revision.manifest().name);
        let failed = |why: &str| HookError::failed(&subject, &cut(why, 4096));
        let review = Bytes::copy_from_slice(review);
        loop {
            let instance = self.instance().await.map_err(|why| failed(&why))?;
            return match instance.ask("webhook", path, review.clone()).await {
                Ok((200, body)) => serde_json::from_slice(&body).map_err(|_| failed("its answer is not JSON")),
                Ok((_, body)) => Err(failed(&String::from_utf8_lossy(&body))),
                // It made way for the next instance. A request that may have crashed it is not sent again.
                Err(ending) if ending.is_clean => continue,
                Err(ending) => Err(HookError { was_stopped: true, ..failed(&ending.problem.message) }),
            };
        }
    }
}

/// While it is held, the plugin's controllers and Runnables run. Dropping it stops their writes at once.
pub struct Leadership(Arc<Resident>);

impl Leadership {
    /// Lets the passes under way finish.
    pub async fn stop(self) -> Handover {
        let shared = &self.0.shared;
        shared.wanted.send_modify(|wanted| wanted.leads = false);
        _ = shared.state.subscribe().wait_for(|state| !state.leads).await;
        std::mem::take(&mut *shared.handover.lock())
    }

    /// Stops `current`, and has `next` take over from it with no event lost.
    pub async fn pass_on(current: &mut Option<Self>, next: Option<Arc<Resident>>) {
        if current.as_ref().zip(next.as_ref()).is_some_and(|(current, next)| Arc::ptr_eq(&current.0, next)) {
            return;
        }
        let handover = match current.take() {
            Some(current) => current.stop().await,
            None => Handover::default(),
        };
        *current = next.map(|next| next.lead(handover));
    }

    /// Why it does not work, if it does not.
    pub fn problem(&self) -> Option<Problem> {
        let state = self.0.shared.state.borrow();
        match (&state.last_failure, state.leading_since) {
            (Some((problem, _)), since) if since.is_none_or(|since| since.elapsed() < RECOVERY) => {
                Some(Problem::new(problem.reason, format!("{problem}. It is restarted with backoff")))
            }
            _ => state
                .not_ready
                .as_ref()
                .map(|why| Problem::new("NotReady", format!("its readiness check fails: {why}"))),
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let state = self.0.shared.state.borrow();
        let unreadable = state.instance.iter().flat_map(|instance| instance.gateway.collections.failures());
        let recent = state.last_failure.iter().filter(|(_, at)| at.elapsed() < REMEMBERED);
        unreadable.chain(recent.map(|(problem, _)| format!("it was restarted, since {problem}"))).collect()
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        let shared = &self.0.shared;
        shared.wanted.send_modify(|wanted| wanted.leads = false);
        shared.state.borrow().instance.iter().for_each(|instance| instance.gateway.step_down());
    }
}
