//! Among many plugins, those that have nothing to do give back their mapped code and the tables that describe it.

use std::{
    cmp::Reverse,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use wasmtime::component::Linker;

use crate::{
    bindings::{Host, Linked},
    cache::Entry,
    error::one_line,
    memory::Exhausted,
    trap::Trap,
};

/// So many plugins stay linked however long they are idle, so that most hosts never link one twice.
const ALWAYS_LINKED: usize = 16;
/// Linking takes milliseconds, which makes once in this time a negligible cost.
const IDLE: Duration = Duration::from_secs(3);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The plugins of a process that may go dormant.
pub(crate) struct Dormancy {
    pub linker: Linker<Host>,
    roll: Mutex<Roll>,
}

#[derive(Default)]
struct Roll {
    linked: Vec<Weak<Relinkable>>,
    is_checked: bool,
}

/// A plugin's code, which is linked or can be linked again.
pub(crate) struct Relinkable {
    dormancy: Arc<Dormancy>,
    entry: Entry,
    /// With the time of its last use.
    linked: Mutex<Option<(Arc<Linked>, Instant)>>,
    /// Passes that start together link it once.
    linking: tokio::sync::Mutex<()>,
}

impl Dormancy {
    pub fn new(linker: Linker<Host>) -> Arc<Self> {
        Arc::new(Self { linker, roll: Mutex::default() })
    }

    pub fn admit(self: &Arc<Self>, entry: Entry, linked: Arc<Linked>) -> Arc<Relinkable> {
        let code = Relinkable { dormancy: self.clone(), entry, linked: Mutex::default(), linking: Default::default() };
        let code = Arc::new(code);
        self.enrol(&code, linked);
        code
    }

    fn enrol(self: &Arc<Self>, code: &Arc<Relinkable>, linked: Arc<Linked>) {
        let mut roll = self.roll.lock();
        *code.linked.lock() = Some((linked, Instant::now()));
        roll.linked.retain(|other| other.strong_count() > 0);
        roll.linked.push(Arc::downgrade(code));
        if roll.linked.len() > ALWAYS_LINKED && !std::mem::replace(&mut roll.is_checked, true) {
            let this = self.clone();
            tokio::spawn(async move {
                while this.unlink_idle() {
                    tokio::time::sleep(CHECK_INTERVAL).await;
                }
            });
        }
    }

    /// Returns whether too many are still linked.
    fn unlink_idle(&self) -> bool {
        // Unmapped only once the lock is free again.
        let mut unlinked = Vec::new();
        let mut roll = self.roll.lock();
        let mut all = Vec::from_iter(roll.linked.drain(..).filter_map(|code| code.upgrade()));
        all.sort_by_cached_key(|code| Reverse(code.linked.lock().as_ref().map(|(_, used)| *used)));
        for (rank, code) in all.iter().enumerate() {
            // Each instance holds a reference, and keeps the code mapped in any case.
            let is_idle = |(linked, used): &mut (Arc<Linked>, Instant)| {
                rank >= ALWAYS_LINKED && used.elapsed() >= IDLE && Arc::strong_count(linked) == 1
            };
            match code.linked.lock().take_if(is_idle) {
                Some(linked) => unlinked.push(linked),
                None => roll.linked.push(Arc::downgrade(code)),
            }
        }
        roll.is_checked = roll.linked.len() > ALWAYS_LINKED;
        roll.is_checked
    }
}

impl Relinkable {
    pub async fn linked(self: &Arc<Self>) -> Result<Arc<Linked>, Trap> {
        if let Some(linked) = self.use_if_linked() {
            return Ok(linked);
        }
        let _turn = self.linking.lock().await;
        if let Some(linked) = self.use_if_linked() {
            return Ok(linked);
        }
        let this = self.clone();
        let link = move || Linked::new(&this.dormancy.linker, &this.entry.map_again()?);
        let linked = tokio::task::spawn_blocking(link).await.unwrap_or_else(|crash| Err(crash.into()));
        // The same file has been linked before, so what is lacking is room for it.
        let linked = Arc::new(linked.map_err(|error| {
            tracing::warn!(error = one_line(error), "cannot map the plugin's code again");
            Trap::from(Exhausted)
        })?);
        self.dormancy.enrol(self, linked.clone());
        Ok(linked)
    }

    fn use_if_linked(&self) -> Option<Arc<Linked>> {
        let mut state = self.linked.lock();
        let (linked, used) = state.as_mut()?;
        *used = Instant::now();
        Some(linked.clone())
    }
}
