//! Gives a program its turns, and its orders.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::{oneshot, watch},
    time::{Instant, timeout, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use wasmtime::{Store, component::ResourceTable};
use wasmtime_wasi::{I32Exit, WasiCtx};
use windlass_core::plugin::limits::{CONVERSION_BYTES, Limits, MIB};
use windlass_sandbox::{Program, Trap};

use super::{
    bindings::{Guest, ResidentPre, linker},
    channel::Outlet,
    charge::Ledger,
    output::Output,
    tree::Tree,
    wakeups::Wakeups,
};
use crate::{gateway::Gateway, launch::Problem, process::Process};

/// Requests, connections, lists and open files.
const HANDLES: usize = 16_384;
/// For `main` to reach the start of its manager.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Why an instance no longer runs.
#[derive(Clone, Debug)]
pub(crate) struct Ending {
    pub problem: Problem,
    /// It exited with 0, as it does when it has been told to stop.
    pub is_clean: bool,
}

/// The orders that wait for an answer.
#[derive(Default)]
pub(super) struct Answers {
    last: AtomicU64,
    awaited: Mutex<HashMap<u64, oneshot::Sender<(u16, Bytes)>>>,
}

impl Answers {
    fn expect(&self) -> (u64, oneshot::Receiver<(u16, Bytes)>) {
        let (id, (sender, answer)) = (self.last.fetch_add(1, Relaxed), oneshot::channel());
        let mut awaited = self.awaited.lock();
        awaited.retain(|_, sender| !sender.is_closed());
        awaited.insert(id, sender);
        (id, answer)
    }

    pub fn give(&self, id: u64, status: u16, body: Bytes) {
        if let Some(sender) = self.awaited.lock().remove(&id) {
            _ = sender.send((status, body));
        }
    }
}

/// Dropping it ends the program at once.
pub(crate) struct Instance {
    pub gateway: Arc<Gateway>,
    pub ledger: Ledger,
    output: Output,
    orders: watch::Receiver<Option<Outlet>>,
    answers: Arc<Answers>,
    ending: watch::Receiver<Option<Ending>>,
    task: AbortOnDropHandle<()>,
}

impl Instance {
    /// The program's `main` does not run before `start`.
    pub fn new(gateway: Arc<Gateway>, process: &Process) -> Self {
        let limits = gateway.launch.policy.limits.clone();
        let program = gateway.launch.revision.plugin.program().expect("a launch is of a resident plugin");
        let output = Output::new(process.masker(), limits.log_bytes, gateway.stage().is_some());
        let [stdout, stderr] = output.streams();
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MIB as u64);
        wasi.stdout(stdout).stderr(stderr).args(&process.args).envs(&Vec::from_iter(&process.env));
        let mut table = ResourceTable::new();
        table.set_max_capacity(HANDLES);
        let (ledger, answers) = (gateway.ledger.clone(), Arc::<Answers>::default());
        let (taking_orders, orders) = watch::channel(None);
        let guest = Guest {
            wasi: wasi.build(),
            table,
            tree: Tree::new(&process.files, &ledger),
            ledger: ledger.clone(),
            wakeups: Arc::default(),
            gateway: gateway.clone(),
            orders: taking_orders,
            answers: answers.clone(),
            handed: Vec::new(),
        };
        let (ended, ending) = watch::channel(None);
        let (said, reader) = (output.clone(), gateway.clone());
        let run = async move {
            let Err(error) = take_turns(program, guest, &limits).await;
            ended.send_replace(Some(Ending::of(&error, &limits, said.last_words(|text| reader.secrets.mask(text)))));
        };
        let task = AbortOnDropHandle::new(tokio::spawn(run.in_current_span()));
        Self { gateway, ledger, output, orders, answers, ending, task }
    }

    /// Runs `main` until the program can serve.
    pub async fn start(&self) -> Result<(), Problem> {
        let Ok(started) = timeout(START_TIMEOUT, self.ask("start", "", Bytes::new())).await else {
            let (_, said) = self.output.last_words(|text| self.gateway.secrets.mask(text));
            let message = format!(
                "the program has not started a manager with a controller, a Runnable or a webhook within {START_TIMEOUT:?}. \
                 The manager must come from ctrl.NewManager or manager.New. It last logged: {said}"
            );
            return Err(Problem::new("NotStarted", message));
        };
        self.gateway.mark_started();
        started.map(drop).map_err(|ending| ending.problem)
    }

    /// The answer's status and body.
    pub async fn ask(&self, kind: &str, target: &str, body: Bytes) -> Result<(u16, Bytes), Ending> {
        let (id, answer) = self.answers.expect();
        let exchange = async {
            let orders = self.orders.clone().wait_for(Option::is_some).await.ok()?.clone()?;
            orders.put([json!({"id": id, "kind": kind, "target": target}).to_string().into(), body]).await;
            answer.await.ok()
        };
        let mut exchange = std::pin::pin!(futures::FutureExt::fuse(exchange));
        tokio::select! {
            biased;
            Some(answer) = &mut exchange => Ok(answer),
            // It may have answered in its last turn, after the look above.
            ending = self.ended() => futures::FutureExt::now_or_never(exchange).flatten().ok_or(ending),
        }
    }

    pub async fn ended(&self) -> Ending {
        let ending = self.ending.clone().wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone());
        ending.unwrap_or_else(|| Ending { problem: Problem::new("Stopped", "it has been stopped"), is_clean: true })
    }

    pub fn has_ended(&self) -> bool {
        self.ending.borrow().is_some() || self.ending.has_changed().is_err()
    }

    /// For an instance that a webhook call may still hold.
    pub fn end(&self) {
        self.gateway.step_down();
        self.task.abort();
    }
}

async fn take_turns(program: Program, guest: Guest, limits: &Limits) -> wasmtime::Result<Infallible> {
    let engine = program.component.engine();
    let linked = linker(engine)?.instantiate_pre(&program.component).and_then(ResidentPre::new).map_err(|error| {
        let message =
            format!("it needs an interface that this host lacks: {error:#}; upgrade Windlass, or build it again");
        Problem::new("InvalidPlugin", message)
    })?;
    let (wakeups, ledger): (Arc<Wakeups>, _) = (guest.wakeups.clone(), guest.ledger.clone());
    let mut store = Store::new(engine, guest);
    store.limiter(|guest| &mut guest.ledger);
    // The most that one call may copy out of the program.
    store.set_hostcall_fuel(2 * CONVERSION_BYTES);
    // Packages initialise in one go, and large programs take long.
    let starting = Limits { cpu: limits.cpu.max(START_TIMEOUT / 4), timeout: START_TIMEOUT, ..limits.clone() };
    let exports = program.meter(&mut store, &starting).run(linked.instantiate_async(&mut store)).await?;
    // Waiting for the CPU behind other plugins is no fault of its own.
    let mut meter =
        program.meter(&mut store, &Limits { timeout: limits.timeout.max(limits.cpu * 20), ..limits.clone() });
    loop {
        store.set_epoch_deadline(1);
        let sleep = meter.run(exports.windlass_resident_program().call_turn(&mut store)).await?;
        ledger.check()?;
        meter.next_turn(sleep > 0);
        if sleep == 0 {
            tokio::task::yield_now().await;
            continue;
        }
        let due = Instant::now() + Duration::from_nanos(sleep).min(LONGEST_SLEEP);
        // A token that was taken during the turn has left a notification behind.
        while wakeups.is_empty() && timeout_at(due, wakeups.due.notified()).await.is_ok() {}
        tokio::task::coop::consume_budget().await;
    }
}

impl Ending {
    fn of(error: &wasmtime::Error, limits: &Limits, (has_panicked, said): (bool, String)) -> Self {
        let exit = error.downcast_ref::<I32Exit>().map(|exit| exit.0);
        let problem = match (error.downcast_ref::<Problem>(), exit) {
            (Some(problem), _) => problem.clone(),
            // Go ends a panic with a trap.
            _ if has_panicked => Problem::new("Panic", format!("the program has crashed with {said}")),
            (_, Some(_)) if said.is_empty() => Problem::new("Exited", "the program has exited"),
            (_, Some(_)) => Problem::new("Exited", format!("the program has exited; it last logged: {said}")),
            (None, None) => match Trap::from_error(error, limits, HANDLES, "") {
                Trap::CpuLimit(limit) => Problem::new(
                    "CpuLimit",
                    format!(
                        "a goroutine has run for its CPU limit of {limit:?} without blocking; look for an endless loop, or raise the limit `cpuTime`"
                    ),
                ),
                Trap::TooManyHandles(limit) => Problem::new(
                    "TooManyHandles",
                    format!(
                        "the program holds more than {limit} requests, connections and files; look for a body that is not closed"
                    ),
                ),
                trap => Problem::new(trap.reason(), trap),
            },
        };
        Self { problem, is_clean: exit == Some(0) }
    }
}
