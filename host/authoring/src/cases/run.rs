//! Plays a case's steps, and checks that the plugin is repeatable, comes to rest and converts without loss.

use std::{collections::HashMap, time::Duration};

use serde_json::{Map, Value};

use super::record;
use crate::{
    difference::{self, FieldChange},
    pass::{FinishedPass, stated, unmark},
    simulation::{Simulation, Step},
};

/// Rounds in which a plugin must stop writing.
const ROUNDS: u64 = 10;
/// Far from the seeds of other rounds and steps.
const TWIN_SEED: u64 = 1 << 32;

/// A fault of the plugin that no expectation can excuse.
pub struct Flaw {
    pub summary: String,
    pub changes: Vec<FieldChange>,
}

#[derive(Default)]
pub(super) struct Played {
    /// One for each step.
    pub records: Vec<Value>,
    pub flaws: Vec<Flaw>,
    /// Of the first round of the first step.
    pub failures: Vec<String>,
    /// What hooks said in any step.
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
    /// Whether any object got a pass, met a hook or was converted.
    pub ran: bool,
}

pub(super) async fn play(simulation: &mut Simulation, steps: &[&Step], mut seed: u64) -> Result<Played, String> {
    let mut played = Played::default();
    for (number, step) in (1..).zip(steps) {
        let place = if steps.len() > 1 { format!("step {number}: ") } else { String::new() };
        simulation.take_step(step, Some(seed)).await.map_err(|cause| format!("{place}{cause}"))?;
        let earlier = played.flaws.len();
        let record = note_reviews(simulation, &place, &mut played);
        settle(simulation, seed, record, &mut played).await;
        for flaw in losses(simulation).await {
            if !played.flaws.iter().any(|known| known.summary.ends_with(&flaw.summary)) {
                played.flaws.push(flaw);
            }
        }
        for flaw in &mut played.flaws[earlier..] {
            flaw.summary.insert_str(0, &place);
        }
        seed += ROUNDS;
    }
    Ok(played)
}

/// Begins the step's record.
fn note_reviews(simulation: &Simulation, place: &str, played: &mut Played) -> Map<String, Value> {
    played.ran |= !simulation.reviews.is_empty() || !simulation.convertible().is_empty();
    let mut record = Map::new();
    let mut counts = HashMap::new();
    for review in &simulation.reviews {
        played.refusals.extend(review.refusal().map(|refusal| format!("{place}{}", record::first_line(&refusal))));
        played.warnings.extend(review.warnings.iter().map(|warning| format!("{place}{}: {warning}", review.id)));
        let title = format!("{}, {}", review.id, review.verb());
        let count = *counts.entry(title.clone()).and_modify(|count| *count += 1).or_insert(1);
        let title = if count == 1 { title } else { format!("{title} {count}") };
        record.extend(record::of_review(review).map(|entry| (title, entry)));
    }
    record
}

async fn losses(simulation: &mut Simulation) -> Vec<Flaw> {
    let harmed = simulation.round_trips().await.into_iter().filter(|(_, harm)| !harm.is_none());
    let flaws = harmed.map(|(id, harm)| {
        let summary = match harm.refusal {
            Some(why) => format!("{id} cannot be converted: {}", record::first_line(&why)),
            None => format!(
                "{id} loses {} when it is converted and back; keep in an annotation what a version has no field for",
                Vec::from_iter(harm.lost_fields).join(", ")
            ),
        };
        Flaw { summary, changes: Vec::new() }
    });
    flaws.collect()
}

async fn settle(simulation: &mut Simulation, seed: u64, mut record: Map<String, Value>, played: &mut Played) {
    let mut unrepeatable = None;
    for number in 1..=ROUNDS {
        let mut round = simulation.begin_round();
        let mut writers = Vec::new();
        while let Some((spec, parent)) = round.next(simulation) {
            let run = |seed| simulation.dry_run(spec.clone(), parent.clone(), Some(seed), Duration::ZERO);
            let pass = run(seed + number).await;
            if unrepeatable.is_none() && pass.dry_run.result.plan.is_some() {
                unrepeatable = compare_plans(&pass, &run(seed + number + TWIN_SEED).await);
            }
            simulation.absorb(&pass);
            // After a crash the host starts again, and gives the parent another pass.
            let writes = !pass.dry_run.changes.is_empty() || pass.dry_run.crashed;
            if number == 1 && pass.is_relevant() {
                record.insert(pass.title(), record::of_pass(&pass));
                if played.records.is_empty() {
                    played.failures.extend(pass.failure());
                }
            } else if writes {
                record.insert(format!("{}, pass {number}", pass.title()), record::of_pass(&pass));
            }
            if writes {
                writers.push(pass);
            }
        }
        let Some(writer) = writers.first() else {
            played.flaws.extend(follow_the_clock(simulation, seed).await);
            break;
        };
        if number == ROUNDS {
            let summary = format!("{} never settles: pass {ROUNDS} on its own output still writes", writer.title());
            played.flaws.push(Flaw { summary, changes: written(writer) });
        }
    }
    played.flaws.extend(unrepeatable);
    played.ran |= !record.is_empty();
    played.records.push(record.into());
}

fn compare_plans(one: &FinishedPass, other: &FinishedPass) -> Option<Flaw> {
    let changes = difference::between(&record::of_plan(one), &record::of_plan(other));
    let remedy = "sort what comes from a hash map, and put random values under `initial` or in a `create` child";
    let summary = format!("the plan for {} differs between two runs on the same input; {remedy}", one.title());
    (!changes.is_empty()).then_some(Flaw { summary, changes })
}

/// The clock stands still within a step, so a child that holds the time would seem to have settled.
async fn follow_the_clock(simulation: &Simulation, seed: u64) -> Option<Flaw> {
    let mut round = simulation.begin_round();
    while let Some((spec, parent)) = round.next(simulation) {
        let run = |seconds| simulation.dry_run(spec.clone(), parent.clone(), Some(seed), Duration::from_secs(seconds));
        let sooner = run(1).await;
        if sooner.child_changes().next().is_some() && compare_plans(&sooner, &run(2).await).is_some() {
            let summary = format!("{} never settles: its children change with every second", sooner.title());
            return Some(Flaw { summary, changes: written(&sooner) });
        }
    }
    None
}

fn written(pass: &FinishedPass) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    for change in &pass.dry_run.changes {
        let [mut before, mut after] =
            [&change.before, &change.after].map(|it| it.as_deref().map_or(Value::Null, stated));
        unmark(&mut before);
        unmark(&mut after);
        let fields = difference::between(&before, &after).into_iter();
        changes.extend(fields.map(|field| FieldChange { path: format!("{}: {}", change.id, field.path), ..field }));
    }
    changes
}
