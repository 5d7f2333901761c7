//! One instance of a plugin, which lives for one pass or one request to a hook.

use std::sync::Arc;

use wasmtime::Store;
use windlass_core::{
    abi::{
        admission::{Review, Verdict},
        error::Error,
        plan::Plan,
        report::{Outcomes, Report},
    },
    plugin::manifest::HookType,
};

use crate::{
    bindings::{Guest, Host, Linked},
    scheduler::{Meter, Scheduler},
    trap::Trap,
};

/// Each call gives a [`Trap`] if the host had to stop the plugin, and otherwise the plugin's own answer. After a trap,
/// every call gives that trap again.
pub struct Instance {
    store: Store<Host>,
    meter: Meter,
    guest: Result<Guest, Trap>,
    /// Shows that the code is in use.
    _linked: Arc<Linked>,
}

impl Instance {
    pub(crate) async fn start(linked: Arc<Linked>, scheduler: Arc<Scheduler>, host: Host) -> Result<Self, Trap> {
        let limits = host.budget.limits.clone();
        let share = host.budget.share.clone();
        let mut store = linked.store(host);
        let mut meter = Meter::attach(&mut store, scheduler, &limits, Some(share));
        let started = meter.run(linked.instantiate(&mut store)).await;
        let guest = store.data().end_call(started)?;
        Ok(Self { store, meter, guest: Ok(guest), _linked: linked })
    }

    pub async fn desire(&mut self) -> Result<Result<Plan, Error>, Trap> {
        let answer = self.meter.run(self.guest.clone()?.desire(&mut self.store)).await;
        self.end_call(answer)
    }

    pub async fn status(&mut self, outcomes: Outcomes) -> Result<Result<Report, Error>, Trap> {
        let answer = self.meter.run(self.guest.clone()?.status(&mut self.store, outcomes)).await;
        self.end_call(answer)
    }

    /// None means done, which is also the answer of a plugin without the export.
    pub async fn finalize(&mut self) -> Result<Result<Option<Report>, Error>, Trap> {
        let answer = self.meter.run(self.guest.clone()?.finalize(&mut self.store)).await;
        self.end_call(answer)
    }

    pub async fn admit(&mut self, type_: HookType, review: Review) -> Result<Result<Verdict, Error>, Trap> {
        let answer = self.meter.run(self.guest.clone()?.admit(&mut self.store, type_, review)).await;
        self.end_call(answer)
    }

    pub async fn convert(&mut self, object: &str, api_version: &str) -> Result<Result<String, Error>, Trap> {
        let answer = self.meter.run(self.guest.clone()?.convert(&mut self.store, object, api_version)).await;
        self.end_call(answer)
    }

    pub(crate) async fn describe(&mut self) -> Result<Option<String>, Trap> {
        let answer = self.meter.run(self.guest.clone()?.describe(&mut self.store)).await;
        self.end_call(answer)
    }

    /// What counts against the memory limit: memories, tables and the HTTP responses that the guest holds.
    pub fn memory_bytes(&self) -> usize {
        self.store.data().budget.memory()
    }

    fn end_call<T>(&mut self, answer: wasmtime::Result<T>) -> Result<T, Trap> {
        self.store.data().end_call(answer).inspect_err(|trap| self.guest = Err(trap.clone()))
    }
}
