//! What is measured, one module each.

mod admission;
mod converge;
mod fan_out;
mod go;
mod idle;
mod latency;
mod pass;
mod plugins;
mod push;
mod restart;
mod scale;
mod secrets;
mod steady;

use clap::ValueEnum;

use crate::{Bench, options::Side};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Scenario {
    /// Time, CPU and writes to serve new parents
    Converge,
    /// The same with many more, then memory, the latency of edits, and restarts
    Scale,
    /// CPU for each change of a child's status, as Deployments roll out
    Steady,
    /// Memory with no parents, and a start with a warm and an empty compile cache
    Idle,
    /// Memory with many distinct plugins
    Plugins,
    /// Memory beside large Secrets that no parent uses
    Secrets,
    /// The latency of an admission hook
    Admission,
    /// The baseline's source as a plugin: CPU in the steady state, and memory
    Go,
    /// One pass in the sandbox, in Rust and in Python
    Pass,
    /// One change that many parents have read
    FanOut,
    /// From a push to the new revision running
    Push,
}

impl Scenario {
    pub fn run(self, bench: &Bench) {
        match self {
            Self::Converge => converge::run(bench),
            Self::Scale => scale::run(bench),
            Self::Steady => steady::run(bench),
            Self::Idle => idle::run(bench),
            Self::Secrets => secrets::run(bench),
            Self::Admission => admission::run(bench),
            Self::Go => go::run(bench),
            // The rest have no counterpart in the baseline.
            _ if !bench.options.has(Side::Windlass) => {}
            Self::Plugins => plugins::run(bench),
            Self::Pass => pass::run(bench),
            Self::FanOut => fan_out::run(bench),
            Self::Push => push::run(bench),
        }
    }
}
