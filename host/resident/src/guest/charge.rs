//! An instance's memory: its own, and what the host holds on its behalf.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use wasmtime::ResourceLimiter;
use windlass_sandbox::{Exhausted, MemoryBudget, Trap};

#[derive(Clone)]
pub(crate) struct Ledger {
    used: Arc<AtomicUsize>,
    limit: usize,
}

/// Counts until it is dropped.
pub(crate) struct Charge(Arc<AtomicUsize>, usize);

impl Ledger {
    pub fn new(limit: usize) -> Self {
        Self { used: Arc::default(), limit }
    }

    /// How much of replaced objects a queue of events may keep alive.
    pub fn backlog_bytes(&self) -> usize {
        self.limit / 16
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// It cannot fail, since the host may be between two turns. The next `check` does.
    pub fn charge(&self, bytes: usize) -> Charge {
        self.used.fetch_add(bytes, Relaxed);
        Charge(self.used.clone(), bytes)
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.used().saturating_add(bytes) <= self.limit
    }

    pub fn check(&self) -> Result<(), Trap> {
        if self.has_room(0) { Ok(()) } else { Err(Trap::MemoryLimit(self.limit)) }
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        if !self.has_room(bytes) {
            // A refused `memory.grow` would end as an abort that does not name the limit.
            return Err(Trap::MemoryLimit(self.limit).into());
        }
        if !MemoryBudget::of_process().has_room_for(bytes) {
            return Err(Trap::from(Exhausted).into());
        }
        self.used.fetch_add(bytes, Relaxed);
        Ok(true)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

impl ResourceLimiter for Ledger {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        64
    }

    fn tables(&self) -> usize {
        64
    }

    /// Each memory reserves address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}
