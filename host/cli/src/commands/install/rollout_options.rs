//! The options of `windlass install` for `spec.rollout`.

use clap::value_parser;
use windlass_core::crd::{
    label_selector::LabelSelector,
    rollout_spec::{Rollout, Strategy, WaveSize},
};

use crate::output::note;

#[derive(clap::Args)]
#[command(next_help_heading = "Rollout")]
pub struct RolloutOptions {
    /// Hold a new revision for approval if it would delete more objects than this [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = value_parser!(i64).range(0..))]
    max_deletions: Option<i64>,
    /// Hold it if it would update more children than this [default: any number]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = value_parser!(i64).range(0..))]
    max_updates: Option<i64>,
    /// How a revision that changes children reaches the parents [default: waves]
    #[arg(long, value_name = "STRATEGY")]
    rollout_strategy: Option<StrategyName>,
    /// How many parents have it after each wave; a last wave takes the rest [default: 1,5%,25%]
    #[arg(long, value_name = "N,N%", value_delimiter = ',')]
    waves: Vec<WaveSize>,
    /// The parents with these labels go first, as a wave of their own
    #[arg(long, value_name = "SELECTOR")]
    canary: Option<LabelSelector>,
    /// How long a wave may take to become healthy before the rollout stops [default: 10m]
    #[arg(long, value_name = "DURATION")]
    progress_deadline: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StrategyName {
    Waves,
    AllAtOnce,
}

impl RolloutOptions {
    pub fn put_over(&self, installed: Option<Rollout>) -> Option<Rollout> {
        let kept = installed.clone().unwrap_or_default();
        let strategy = self.rollout_strategy.map(|name| match name {
            StrategyName::Waves => Strategy::Waves,
            StrategyName::AllAtOnce => Strategy::AllAtOnce,
        });
        let rollout = Rollout {
            max_deletions: self.max_deletions.or(kept.max_deletions),
            max_updates: self.max_updates.or(kept.max_updates),
            strategy: strategy.or(kept.strategy),
            waves: if self.waves.is_empty() { kept.waves } else { self.waves.clone() },
            canary: self.canary.clone().or(kept.canary),
            progress_deadline: self.progress_deadline.clone().or(kept.progress_deadline),
            ..kept
        };
        if rollout.strategy == Some(Strategy::AllAtOnce) && (!self.waves.is_empty() || self.canary.is_some()) {
            note("note: --waves and --canary have no effect until you give --rollout-strategy waves");
        }
        if rollout == Rollout::default() { installed } else { Some(rollout) }
    }
}
