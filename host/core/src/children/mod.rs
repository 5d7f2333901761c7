//! From a plan to writes: what each child should be, whether it has drifted, and in which order to act.

pub mod body;
pub mod decide;
pub mod desired;
pub mod drift;
pub mod initial;
pub mod kinds;
pub mod memo;
pub mod op;
pub mod order;
pub mod orphaning;
pub mod pruning;
pub mod replacement;
pub mod result;
pub mod rivals;
pub mod schedule;
pub mod sharing;
pub mod siblings;
pub mod stated;
pub mod steps;
pub mod takeover;
