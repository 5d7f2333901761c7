//! Wasmtime's configuration, which the host and its compiler process must agree on.

use rustix::process::{Resource, getrlimit};
use wasmtime::{Config, Engine};
use windlass_core::plugin::limits::{KIB, MIB};

use crate::error::{LoadError, one_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressSpace {
    /// Each memory reserves 4 GiB, so that code needs no bounds checks and compiles faster.
    Ample,
    /// Each memory reserves little, and moves when it outgrows that.
    Scarce,
}

impl AddressSpace {
    pub fn of_this_process() -> Self {
        // Stacks lie near the top of the address space, which some ARM kernels end at 512 GiB.
        let on_the_stack = 0u8;
        let is_wide = (&raw const on_the_stack).addr() as u64 > 1 << 44;
        if is_wide && getrlimit(Resource::As).current.is_none() { Self::Ample } else { Self::Scarce }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ample => "ample",
            Self::Scarce => "scarce",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Ample, Self::Scarce].into_iter().find(|space| space.name() == name)
    }

    pub fn engine(self) -> Result<Engine, LoadError> {
        let mut config = Config::new();
        config.epoch_interruption(true);
        // A trap's message names no addresses, so nothing needs these, and they are a large part of the compiled file.
        config
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false)
            .native_unwind_info(false)
            .debug_symbols(false);
        // The same inputs must give the same plan on every machine.
        config.relaxed_simd_deterministic(true);
        if self == Self::Scarce {
            config.memory_reservation(32 * MIB as u64);
            config.memory_reservation_for_growth(32 * MIB as u64);
            config.memory_guard_size(64 * KIB as u64);
        }
        Engine::new(&config).map_err(|error| LoadError::Runtime(one_line(error)))
    }
}
