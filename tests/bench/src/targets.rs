//! What Windlass aims for, and how each score follows from the samples.

use crate::{
    figures::Figures,
    options::Side::{self, Baseline, Floor, Windlass},
    statistics::Spread,
};

enum Formula {
    /// Windlass's figure over another side's.
    Against(&'static str, Side),
    /// Windlass's figure over another figure.
    Over(&'static str, &'static str, Side),
    /// Windlass's greatest sample.
    Worst(&'static str),
}

use Formula::{Against, Over, Worst};

const TARGETS: [(&str, &str, f64, Formula); 15] = [
    ("idle_memory", "Idle memory: five plugins over one baseline", 1.0, Against("idle_resident_mb", Baseline)),
    (
        "hundred_plugins_memory",
        "Many plugins' memory, over as many baselines",
        0.05,
        Over("plugins_private_mb_each", "idle_private_mb", Baseline),
    ),
    ("loaded_memory", "Peak memory at scale, over the baseline", 0.25, Against("scale_peak_resident_mb", Baseline)),
    ("steady_cpu", "CPU in the steady state, over the baseline", 0.5, Against("steady_cpu_ms", Baseline)),
    ("restart_cpu", "CPU of a restart, over the baseline", 1.0, Against("restart_cpu_seconds", Baseline)),
    ("cpu", "CPU to converge, over the baseline", 0.6, Against("converge_cpu_seconds", Baseline)),
    ("converge", "Time to converge, over the baseline", 1.0, Against("converge_seconds", Baseline)),
    ("converge_floor", "Time to converge, over the floor", 1.15, Against("converge_seconds", Floor)),
    ("latency_p99", "p99 of an edit's latency, over the baseline", 1.0, Against("latency_p99_ms", Baseline)),
    ("admission_p99", "p99 of a hook's latency, over the baseline", 1.0, Against("admission_p99_ms", Baseline)),
    ("go_cpu", "Go plugin's steady CPU, over its native build", 1.5, Against("go_steady_cpu_ms", Baseline)),
    ("go_memory", "Go plugin's private memory, over its native build", 0.5, Against("go_loaded_private_mb", Baseline)),
    ("restart", "Restart to an edit handled, over the baseline", 0.5, Against("restart_seconds", Baseline)),
    ("restart_writes", "Needless writes in a restart", 0.0, Worst("restart_other_writes")),
    (
        "growth",
        "CPU per parent: at scale over in converge",
        1.2,
        Over("scale_cpu_ms_per_parent", "converge_cpu_ms_per_parent", Windlass),
    ),
];

pub struct Score {
    pub key: &'static str,
    pub label: &'static str,
    pub at_most: f64,
    pub measured: Spread,
}

impl Score {
    pub fn is_met(&self) -> bool {
        self.measured.value <= self.at_most
    }

    pub fn verdict(&self) -> &'static str {
        if self.is_met() { "met" } else { "missed" }
    }
}

/// Those for which the run has the samples.
pub fn scores(figures: &Figures) -> Vec<Score> {
    let ratio = |above: &str, below: &str, side| {
        Some(Spread::of_ratio(&figures.samples(above, Windlass)?, &figures.samples(below, side)?))
    };
    let score = |(key, label, at_most, formula)| {
        let measured = match formula {
            Against(figure, side) => ratio(figure, figure, side)?,
            Over(above, below, side) => ratio(above, below, side)?,
            Worst(figure) => {
                let spread = Spread::of(&figures.samples(figure, Windlass)?);
                Spread { value: spread.max, ..spread }
            }
        };
        Some(Score { key, label, at_most, measured })
    };
    TARGETS.into_iter().filter_map(score).collect()
}
