//! Runs a revision's passes in an instance of their own, writing nothing.

mod pass;
mod requests;
mod stage;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};
use windlass_core::{
    crd::{effects::Effects, rollout::Comparison},
    object::{Id, Key},
    text::{cut, some_of},
};

pub use self::pass::{Action, Pass, Read, Write};
pub(crate) use self::stage::Stage;
use crate::{
    gateway::Gateway,
    guest::Instance,
    launch::{Launch, Problem},
    process::Process,
};

/// For the caches to load, and then for each next pass to end.
const LONGEST_SILENCE: Duration = Duration::from_secs(150);

#[derive(Default)]
pub struct Rehearsal {
    pub passes: Vec<Pass>,
    /// The controllers whose passes were left out, and why.
    pub skipped: Vec<String>,
    /// The Secrets that the settings refer to.
    pub secrets: Vec<Value>,
}

#[derive(serde::Deserialize)]
struct Answer {
    skipped: Vec<String>,
}

/// `only` limits it to the passes with these keys. `in_detail` keeps the reads and the objects.
pub async fn rehearse(launch: &Launch, only: Option<&[String]>, in_detail: bool) -> Result<Rehearsal, Problem> {
    let process = Process::resolve(launch).await?;
    let gateway = Arc::new(Gateway::rehearsing(launch.clone(), in_detail));
    let stage = gateway.stage().expect("it was made for a rehearsal");
    let instance = Instance::new(gateway.clone(), &process);
    instance.start().await?;
    stage.begun.cancel();
    let failed = |why: String| Problem::new("CannotPreview", why);
    let (status, answer) = tokio::select! {
        answer = instance.ask("rehearse", "", json!({"only": only}).to_string().into()) => answer.map_err(|ending| ending.problem)?,
        why = stalled(&gateway, stage) => return Err(failed(why)),
    };
    let masker = process.masker();
    if status != 200 {
        return Err(failed(cut(&masker.mask(&String::from_utf8_lossy(&answer)), 2048)));
    }
    let mut passes = stage.take_passes();
    for error in passes.iter_mut().filter_map(|pass| pass.error.as_mut()) {
        *error = masker.mask(error);
    }
    let Answer { skipped } = serde_json::from_slice(&answer)
        .map_err(|_| failed("the program's answer does not say what it left out; build it again".into()))?;
    Ok(Rehearsal { passes, skipped, secrets: process.secrets })
}

/// Resolves with the reason if the rehearsal gets nowhere.
async fn stalled(gateway: &Gateway, stage: &Stage) -> String {
    const CHECK: Duration = Duration::from_secs(1);
    // Rights that were granted together with the revision take a moment to show.
    const UNREADABLE: Duration = Duration::from_secs(10);
    let (mut progress, mut silence, mut unreadable) = (0, Duration::ZERO, Duration::ZERO);
    loop {
        tokio::time::sleep(CHECK).await;
        let (begun, under_way) = stage.progress();
        let failures = Vec::from_iter(gateway.collections.failures());
        silence = if std::mem::replace(&mut progress, begun) == begun { silence + CHECK } else { Duration::ZERO };
        unreadable = if begun == 0 && !failures.is_empty() { unreadable + CHECK } else { Duration::ZERO };
        if unreadable > UNREADABLE {
            return some_of(&failures, 5);
        }
        if silence > LONGEST_SILENCE {
            let what = if begun == 0 {
                "the start of its controllers".into()
            } else {
                format!("the pass for {}", some_of(&under_way, 4))
            };
            return format!("{what} has not ended within {LONGEST_SILENCE:?}");
        }
    }
}

/// Adds what `pending` would do and `running` would not. `is_first` if no revision has run before.
pub async fn compare(
    running: Option<&Launch>,
    pending: &Launch,
    is_first: bool,
    comparison: &mut Comparison,
) -> Result<(), Problem> {
    let rehearsal = rehearse(pending, None, false).await?;
    let has_effects = |pass: &&Pass| pass.error.is_some() || pass.writes.iter().any(|it| it.action != Action::Report);
    let in_question = BTreeSet::from_iter(rehearsal.passes.iter().filter(has_effects).map(|pass| pass.key.clone()));
    // What belongs to no pass may come from any.
    let only = (!in_question.contains("")).then(|| Vec::from_iter(in_question.iter().cloned()));
    let baseline = match running.filter(|_| !in_question.is_empty()) {
        // One that cannot be rehearsed excuses nothing.
        Some(running) => rehearse(running, only.as_deref(), false).await.ok(),
        None => None,
    };
    add(baseline.as_ref(), &rehearsal, is_first, comparison);
    Ok(())
}

fn add(running: Option<&Rehearsal>, pending: &Rehearsal, is_first: bool, comparison: &mut Comparison) {
    let before = running.iter().flat_map(|running| &running.passes);
    let before: HashMap<_, _> = before.map(|pass| ((&pass.controller, &pass.key), pass)).collect();
    // Cleaning up for a deleted parent is what the parent's owner has asked for.
    for pass in pending.passes.iter().filter(|pass| running.is_some() || !pass.is_terminating) {
        let running = before.get(&(&pass.controller, &pass.key)).map(|pass| pass.effects()).unwrap_or_default();
        comparison.add(&pass.subject(), &running, &pass.effects());
        if pass.withheld.is_some() && !is_first && !pass.is_terminating {
            comparison.add_at_risk([pass.subject()]);
        }
    }
    for what in &pending.skipped {
        let id = Id { group: String::new(), kind: "passes of".into(), key: Key::new("", &cut(what, 200)) };
        let unseen = Effects { withheld: Some("a request for them".into()), ..Effects::default() };
        comparison.add(&id, &Effects::default(), &unseen);
        comparison.add_at_risk(Some(id).filter(|_| !is_first));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rehearsal(edit: impl Fn(&mut Pass)) -> Rehearsal {
        let mut pass = Pass { controller: "c".into(), key: "n/a".into(), ..Pass::default() };
        edit(&mut pass);
        Rehearsal { passes: vec![pass], ..Rehearsal::default() }
    }

    fn deleting(pass: &mut Pass) {
        let id = Id { group: String::new(), kind: "ConfigMap".into(), key: Key::new("n", "child") };
        pass.writes.push(Write { id, action: Action::Delete, content: None, before: None, after: None });
    }

    fn hold(running: Option<Rehearsal>, pending: Rehearsal) -> Option<&'static str> {
        let mut comparison = Comparison::default();
        add(running.as_ref(), &pending, false, &mut comparison);
        comparison.excess_loss(0).or(comparison.regression(None)).map(|(reason, _)| reason)
    }

    #[test]
    fn only_what_is_new_or_unseen_holds_a_revision() {
        let failing = |pass: &mut Pass| pass.error = Some("no".into());
        assert_eq!(hold(Some(rehearsal(|_| {})), rehearsal(deleting)), Some("WouldDelete"));
        assert_eq!(hold(Some(rehearsal(deleting)), rehearsal(deleting)), None);
        assert_eq!(hold(Some(rehearsal(|_| {})), rehearsal(failing)), Some("WouldFail"));
        assert_eq!(hold(Some(rehearsal(failing)), rehearsal(failing)), None);
        assert_eq!(hold(None, rehearsal(|pass| pass.withheld = Some("a call".into()))), Some("Inconclusive"));
        assert_eq!(
            hold(None, Rehearsal { skipped: vec!["typed".into()], ..Rehearsal::default() }),
            Some("Inconclusive")
        );
    }
}
