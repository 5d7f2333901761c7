//! Measures Windlass against controller-runtime. `tests/bench/README.md` has the method.

mod chart;
mod end_state;
mod figures;
mod floor;
mod kea;
mod machine;
mod model_route;
mod operator;
mod options;
mod report;
mod rig;
mod rollout;
mod scenarios;
mod shelf;
mod statistics;
mod targets;
mod usage;
mod watch;

use std::{
    cell::{Cell, OnceCell},
    fs,
    process::ExitCode,
    time::Instant,
};

use clap::Parser;

use crate::{
    figures::Figures,
    options::{Options, Side},
    rig::Rig,
    rollout::Rollout,
    shelf::Shelf,
};

/// What every scenario gets.
pub struct Bench {
    options: Options,
    shelf: Shelf,
    figures: Figures,
    rollout: OnceCell<Rollout>,
    /// The many parents that the baseline has settled, if the next scenario needs them.
    left_by_scale: Cell<Option<Rig>>,
}

impl Bench {
    /// One recording serves every side and scenario of a run.
    fn rollout(&self) -> &Rollout {
        let side = if self.options.has(Side::Baseline) { Side::Baseline } else { Side::Windlass };
        self.rollout.get_or_init(|| Rollout::record(&self.options, &kea::publish(&self.shelf), side))
    }
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options) -> Result<(), String> {
    options.check()?;
    let (started, setting) = (Instant::now(), machine::describe(&options));
    eprintln!("{setting}");
    let bench = Bench {
        shelf: Shelf::new(&options.windlass),
        figures: Figures::default(),
        rollout: OnceCell::new(),
        left_by_scale: Cell::new(None),
        options,
    };
    for scenario in &bench.options.scenarios {
        scenario.run(&bench);
        eprintln!("{scenario:?} ended at {} s", started.elapsed().as_secs());
        // So that a failure later on does not lose these.
        save(&bench, &setting)?;
    }
    println!("\n{}", report::markdown(&bench.figures, &setting));
    Ok(())
}

fn save(Bench { options, figures, .. }: &Bench, setting: &str) -> Result<(), String> {
    let files = [
        ("md", report::markdown(figures, setting)),
        ("json", format!("{:#}\n", report::json(figures, options))),
        ("svg", chart::svg(&targets::scores(figures))),
    ];
    files.into_iter().try_for_each(|(extension, text)| {
        let file = options.output.with_added_extension(extension);
        fs::write(&file, text).map_err(|error| format!("cannot write {}: {error}", file.display()))
    })
}
