//! What one instance has used of its limits on sizes and counts.

use std::sync::Arc;

use wasmtime::ResourceLimiterAsync;
use windlass_core::plugin::limits::{KIB, Limits};

use crate::{memory::Share, trap::Trap};

/// What the host spends on holding one more string, so that empty ones are not free.
const STRING_OVERHEAD: usize = size_of::<String>();
/// About the most that the host spends on one handle.
const HANDLE_BYTES: usize = 256;
/// Of each of core instances, memories and tables. CPython with its extension modules needs a few dozen.
const CORE_ITEMS: usize = 256;

pub(crate) struct Budget {
    pub limits: Limits,
    pub share: Arc<Share>,
    memory: usize,
    /// The most that `memory` has been, which is what `share` counts.
    peak: usize,
    handed_over: usize,
    reads: usize,
    http_requests: usize,
}

fn spend(used: &mut usize, more: usize, limit: usize, trap: fn(usize) -> Trap) -> wasmtime::Result<()> {
    match used.checked_add(more) {
        Some(sum) if sum <= limit => {
            *used = sum;
            Ok(())
        }
        _ => Err(trap(limit).into()),
    }
}

impl Budget {
    pub fn new(limits: Limits, share: Arc<Share>) -> Self {
        Self { limits, share, memory: 0, peak: 0, handed_over: 0, reads: 0, http_requests: 0 }
    }

    /// How many resources, ours and WASI's, may be alive at once. There is always room for the outcomes of a full plan
    /// that replaces another.
    pub fn handles(&self) -> usize {
        (self.limits.plan_bytes / HANDLE_BYTES).saturating_add(self.limits.children.saturating_mul(2)).max(KIB)
    }

    /// The most that one call may copy out of the guest. It is checked before the copy is made.
    pub fn bytes_per_call(&self) -> usize {
        self.limits.plan_bytes.max(self.limits.log_bytes).max(64 * KIB)
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    pub async fn hold_memory(&mut self, bytes: usize) -> wasmtime::Result<()> {
        spend(&mut self.memory, bytes, self.limits.memory_bytes, Trap::MemoryLimit)?;
        self.share.hold(self.memory.saturating_sub(self.peak)).await.map_err(Trap::from)?;
        self.peak = self.peak.max(self.memory);
        Ok(())
    }

    /// Saves the host from copying an answer that the guest could never hold.
    pub fn check_fits(&self, bytes: usize) -> wasmtime::Result<()> {
        spend(&mut 0, bytes, self.limits.memory_bytes, Trap::MemoryLimit)
    }

    pub fn release_memory(&mut self, bytes: usize) {
        self.memory = self.memory.saturating_sub(bytes);
    }

    pub fn hand_over(&mut self, bytes: usize) -> wasmtime::Result<()> {
        spend(&mut self.handed_over, bytes, self.limits.plan_bytes, Trap::PlanTooLarge)?;
        self.share.add(bytes);
        Ok(())
    }

    /// Accounts for a string or byte list from the guest, and passes it on.
    pub fn take<T: AsRef<[u8]>>(&mut self, value: T) -> wasmtime::Result<T> {
        self.hand_over(value.as_ref().len() + STRING_OVERHEAD)?;
        Ok(value)
    }

    pub fn read(&mut self) -> wasmtime::Result<()> {
        spend(&mut self.reads, 1, self.limits.reads, Trap::TooManyReads)
    }

    pub fn http_request(&mut self) -> wasmtime::Result<()> {
        spend(&mut self.http_requests, 1, self.limits.http_requests, Trap::TooManyHttpRequests)
    }

    /// Past the limit this traps. A refused `memory.grow` would end as an abort that does not name the limit.
    async fn grow(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.hold_memory(desired.saturating_sub(current).saturating_mul(unit)).await?;
        Ok(true)
    }
}

#[async_trait::async_trait]
impl ResourceLimiterAsync for Budget {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1).await
    }

    async fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>()).await
    }

    fn instances(&self) -> usize {
        CORE_ITEMS
    }

    fn tables(&self) -> usize {
        CORE_ITEMS
    }

    /// Each memory reserves address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}
