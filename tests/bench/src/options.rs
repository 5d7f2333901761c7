//! The command line.

use std::{path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum, builder::RangedU64ValueParser};
use windlass_cluster_tests::repo;

use crate::scenarios::Scenario;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Side {
    Windlass,
    /// The same controller on controller-runtime
    Baseline,
    /// Windlass's writes, sent by a bare client
    Floor,
}

impl Side {
    pub const ALL: [Self; 3] = [Self::Windlass, Self::Baseline, Self::Floor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Windlass => "windlass",
            Self::Baseline => "baseline",
            Self::Floor => "floor",
        }
    }
}

/// Measures Windlass against controller-runtime on a throwaway control plane
#[derive(Parser)]
#[command(after_help = "\
Examples:
  windlass-bench --quick
  windlass-bench --scenarios converge --sides windlass --parents 300 --rounds 1 --wrap 'perf record -g --'")]
pub struct Options {
    /// Small sizes and one round, wherever no other flag says otherwise
    #[arg(long)]
    quick: bool,
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "converge,steady,idle,secrets,admission,pass,fan-out,push,plugins,scale,go"
    )]
    pub scenarios: Vec<Scenario>,
    #[arg(long, value_delimiter = ',', default_value = "windlass,baseline,floor")]
    pub sides: Vec<Side>,
    /// Runs of each side in converge. Whatever else is repeated has as many, up to 3
    #[arg(long, value_parser = up_to(100), default_value = "5", default_value_if("quick", "true", "1"))]
    pub rounds: usize,
    /// Runs of each side with --many-parents. It takes two to give the ratios of memory a range
    #[arg(long, value_parser = up_to(100), default_value = "2", default_value_if("quick", "true", "1"))]
    pub large_rounds: usize,
    /// Parents in converge, steady, fan-out, push and the steady state of go
    #[arg(long, value_parser = up_to(50_000), default_value = "1000", default_value_if("quick", "true", "100"))]
    pub parents: usize,
    /// Parents in scale, and for the memory of go
    #[arg(long, value_parser = up_to(50_000), default_value = "10000", default_value_if("quick", "true", "500"))]
    pub many_parents: usize,
    /// Distinct plugins in plugins
    #[arg(long, value_parser = up_to(300), default_value = "100", default_value_if("quick", "true", "5"))]
    pub plugins: usize,
    /// Unrelated Secrets of 100 kB in secrets
    #[arg(long, value_parser = up_to(10_000), default_value = "2000", default_value_if("quick", "true", "200"))]
    pub secrets: usize,
    /// Calls of each side's hooks in one round of admission
    #[arg(long, value_parser = up_to(1_000_000), default_value = "12000", default_value_if("quick", "true", "3000"))]
    pub reviews: usize,
    /// The length of one window of edits
    #[arg(long, value_parser = period, default_value = "15s", default_value_if("quick", "true", "5s"))]
    pub window: Duration,
    /// How long an operator rests before its memory is read
    #[arg(long, value_parser = period, default_value = "15s", default_value_if("quick", "true", "2s"))]
    pub rest: Duration,
    #[arg(long, value_name = "FILE", default_value_os_t = repo("target/release/windlass"))]
    pub windlass: PathBuf,
    #[arg(long, value_name = "FILE", default_value_os_t = repo("target/bench-baseline"))]
    pub baseline: PathBuf,
    /// The baseline's GOMEMLIMIT, such as 300MiB or off, in place of one that fits the number of parents
    #[arg(long, value_name = "LIMIT")]
    pub gomemlimit: Option<String>,
    /// Put these words before each measured operator's command. The figures are still the operator's own
    #[arg(long, value_name = "COMMAND")]
    pub wrap: Option<String>,
    /// Write PREFIX.md, PREFIX.json and PREFIX.svg
    #[arg(long, value_name = "PREFIX", default_value_os_t = repo("target/bench"))]
    pub output: PathBuf,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

fn period(text: &str) -> Result<Duration, &'static str> {
    let sensible = |time: &Duration| (1..=600).contains(&time.as_secs());
    humantime::parse_duration(text).ok().filter(sensible).ok_or("give a time from 1s to 10m")
}

impl Options {
    pub fn check(&self) -> Result<(), String> {
        let baseline = self.has(Side::Baseline).then_some(&self.baseline);
        if let Some(missing) = [&self.windlass].into_iter().chain(baseline).find(|file| !file.is_file()) {
            return Err(format!("{} does not exist; `make bench` builds it", missing.display()));
        }
        match self.output.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
            Some(folder) => Err(format!("{} is not a folder; create it or give another --output", folder.display())),
            None => Ok(()),
        }
    }

    pub fn has(&self, side: Side) -> bool {
        self.sides.contains(&side)
    }

    /// The chosen sides that have a process to measure.
    pub fn operators(&self) -> Vec<Side> {
        self.sides.iter().copied().filter(|side| *side != Side::Floor).collect()
    }

    pub fn repeats(&self) -> usize {
        self.rounds.min(3)
    }

    pub fn sizes(&self) -> [(&'static str, usize); 7] {
        [
            ("rounds", self.rounds),
            ("large_rounds", self.large_rounds),
            ("parents", self.parents),
            ("many_parents", self.many_parents),
            ("plugins", self.plugins),
            ("secrets", self.secrets),
            ("reviews", self.reviews),
        ]
    }
}

/// Each round starts one side further on, so that none is always first.
pub fn in_turns(sides: &[Side], rounds: usize) -> impl Iterator<Item = Side> {
    (0..rounds).flat_map(move |round| sides.iter().copied().cycle().skip(round).take(sides.len()))
}

#[cfg(test)]
mod tests {
    use super::{Side::*, *};

    #[test]
    fn sides_take_turns_to_be_first() {
        assert_eq!(Vec::from_iter(in_turns(&[Windlass, Baseline], 2)), [Windlass, Baseline, Baseline, Windlass]);
    }

    #[test]
    fn a_flag_overrides_quick() {
        let options = Options::parse_from(["bench", "--quick", "--parents", "7"]);
        assert_eq!((options.parents, options.rounds), (7, 1));
    }
}
