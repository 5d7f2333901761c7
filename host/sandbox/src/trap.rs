//! Why the host stopped a plugin.

use std::time::Duration;

use wasmtime::component::ResourceTableError;
use windlass_core::{
    plugin::limits::{KIB, Limits, MIB},
    text::cut,
};

use crate::memory::Exhausted;

/// A trap or a limit. The text goes into a status, so it holds nothing that differs between identical failures.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trap {
    #[error("the plugin trapped: {0}; this is a bug in the plugin, so fix it or go back to an earlier version")]
    Trap(String),
    #[error("the plugin reached its CPU limit of {0:?}; look for an endless loop, or raise the limit `cpuTime`")]
    CpuLimit(Duration),
    #[error("the plugin reached its memory limit of {}; make it hold less, or raise the limit `memory`", size(*.0))]
    MemoryLimit(usize),
    #[error(
        "the plugin reached its time limit of {0:?}; look for a sleep, a slow call or an endless loop, \
         or raise the limit `timeout`"
    )]
    Timeout(Duration),
    #[error(
        "the plugin handed the host more than its plan size limit of {}; make the plan smaller, \
         or raise the limit `planSize`",
        size(*.0)
    )]
    PlanTooLarge(usize),
    #[error(
        "the plugin holds more than its limit of {0} handles; drop those it is done with, or raise the limit `planSize`"
    )]
    TooManyHandles(usize),
    #[error("the plugin made more than its limit of {0} reads in one pass; list by label, or raise the limit `reads`")]
    TooManyReads(usize),
    #[error(
        "the plugin sent more than its limit of {0} HTTP requests in one pass; send fewer, \
         or raise the limit `httpRequests`"
    )]
    TooManyHttpRequests(usize),
    #[error(transparent)]
    HostMemory(#[from] Exhausted),
}

impl Trap {
    /// For a condition or an Event.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Trap(_) => "Trap",
            Self::CpuLimit(_) => "CpuLimit",
            Self::MemoryLimit(_) => "MemoryLimit",
            Self::Timeout(_) => "Timeout",
            Self::PlanTooLarge(_) => "PlanTooLarge",
            Self::TooManyHandles(_) => "TooManyHandles",
            Self::TooManyReads(_) => "TooManyReads",
            Self::TooManyHttpRequests(_) => "TooManyHttpRequests",
            Self::HostMemory(_) => "HostMemory",
        }
    }

    /// Names what ended a call. `panic_message` is the guest's panic message, or empty.
    pub fn from_error(error: &wasmtime::Error, limits: &Limits, handles: usize, panic_message: &str) -> Self {
        if let Some(trap) = error.downcast_ref::<Self>() {
            return trap.clone();
        }
        let cause = error.root_cause().to_string();
        // Wasmtime keeps the types of these two errors private; the tests pin their words.
        if cause.contains("fuel allocated for hostcalls") {
            return Self::PlanTooLarge(limits.plan_bytes);
        }
        if cause.contains("handle limit exceeded") || matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
            return Self::TooManyHandles(handles);
        }
        let cause = cut(cause.trim_start_matches("wasm trap: "), KIB);
        Self::Trap(if panic_message.is_empty() { cause } else { format!("{panic_message} ({cause})") })
    }
}

/// In the notation in which limits are set.
fn size(bytes: usize) -> String {
    match bytes {
        _ if bytes.is_multiple_of(MIB) => format!("{}Mi", bytes / MIB),
        _ if bytes.is_multiple_of(KIB) => format!("{}Ki", bytes / KIB),
        _ => format!("{bytes} bytes"),
    }
}
