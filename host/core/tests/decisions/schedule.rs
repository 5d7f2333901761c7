//! The schedule, played on a model of a cluster in which any step may fail.

use std::sync::Arc;

use proptest::{collection::vec, prelude::*};
use windlass_core::{
    abi::{plan::Mode, report::State},
    children::{
        decide::DeleteReason,
        result::{ChildResult, OwnedChild},
        schedule::{Schedule, Step},
    },
};

use super::*;

#[derive(Clone, Debug)]
struct Modelled {
    delete: bool,
    exists: bool,
    fails: bool,
    /// For each earlier child: no link, `after` or `requires`.
    links: Vec<u8>,
}

fn modelled() -> impl Strategy<Value = Modelled> {
    (prop::bool::weighted(0.25), any::<bool>(), prop::bool::weighted(0.2), vec(0..6u8, 6))
        .prop_map(|(delete, exists, fails, links)| Modelled { delete, exists, fails, links })
}

fn plan(prefix: &str, children: &[Modelled]) -> Vec<DesiredChild> {
    let stated = |(index, it): (usize, &Modelled)| {
        let linked = |link: u8| {
            (0..index).filter(|&other| it.links[other] == link).map(|other| format!("{prefix}{other}")).collect()
        };
        let mode = if it.delete && prefix == "p" { Mode::Delete } else { Mode::Apply };
        let requires = if mode == Mode::Delete { Vec::new() } else { linked(1) };
        Child { mode, after: linked(0), requires, ..child(&format!("{prefix}{index}"), "ConfigMap", json!({})) }
    };
    check(children.iter().enumerate().map(stated).collect()).unwrap().children
}

fn object(child: &DesiredChild) -> Arc<Object> {
    Object::from_value(&child.body(), &child.kind).unwrap().into()
}

pub fn owned(child: &DesiredChild) -> OwnedChild {
    OwnedChild { kind: child.kind.clone(), object: object(child), mark: child.mark.clone() }
}

struct Played {
    planned: Vec<DesiredChild>,
    all: Vec<DesiredChild>,
    /// Each step, with which children existed and which had been written when it was given.
    steps: Vec<(Step, Vec<bool>, Vec<bool>)>,
    states: Vec<State>,
}

fn play(planned: &[Modelled], stale: &[Modelled], prune: bool) -> Played {
    let model = [planned, stale].concat();
    let mut exists: Vec<_> = planned.iter().map(|it| it.exists).chain(stale.iter().map(|_| true)).collect();
    let mut written = vec![false; model.len()];
    let (planned, stale) = (plan("p", planned), plan("s", stale));
    let all = [&planned[..], &stale].concat();
    let (owner, stale) = (owner("p", "uid"), Vec::from_iter(stale.iter().map(owned)));
    let mut schedule = Schedule::new(&owner, &planned, &stale, |_| prune.then_some(DeleteReason::Pruned));
    let mut steps = Vec::new();
    while let batch @ [_, ..] = &schedule.next()[..] {
        assert!(steps.len() < 4 * all.len(), "the schedule does not end");
        steps.extend(batch.iter().map(|step| (*step, exists.clone(), written.clone())));
        for step in batch {
            let (Step::Write(index) | Step::CheckAbsent(index) | Step::Find(index) | Step::Delete(index, _)) = *step;
            let state = match step {
                Step::Delete(..) if !exists[index] => State::Absent,
                _ if model[index].fails => State::Failed(Error::invalid("refused")),
                Step::Delete(..) => State::Deleted,
                _ => State::Updated,
            };
            let progress = &mut schedule.progress[index];
            match step {
                Step::CheckAbsent(_) => progress.absent = Some(!exists[index]),
                Step::Find(_) => progress.existing = Some(Ok(exists[index].then(|| object(&all[index])))),
                _ => {
                    written[index] = state == State::Updated;
                    exists[index] = written[index] || (exists[index] && state != State::Deleted);
                    progress.deleting = matches!(step, Step::Delete(..));
                    progress.result = Some(ChildResult::new(state, exists[index].then(|| object(&all[index]))));
                }
            }
        }
    }
    let states = schedule.finish().into_iter().map(|(state, _)| state).collect();
    Played { planned, all, steps, states }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_child_is_written_once_and_only_after_those_before_it(planned in vec(modelled(), 0..6), stale in vec(modelled(), 0..4)) {
        let played = play(&planned, &stale, true);
        for (step, exists, written) in &played.steps {
            prop_assert_eq!(played.steps.iter().filter(|(other, ..)| other == step).count(), 1);
            if let Step::Write(index) = *step {
                for &earlier in &played.planned[index].after {
                    let in_place = if planned[earlier].delete { !exists[earlier] } else { written[earlier] };
                    prop_assert!(in_place);
                }
            }
        }
    }

    #[test]
    fn nothing_is_pruned_until_the_rest_of_its_namespace_is_in_place(planned in vec(modelled(), 0..6), stale in vec(modelled(), 1..4), prune: bool) {
        for (step, exists, written) in &play(&planned, &stale, prune).steps {
            if let Step::Delete(index, DeleteReason::Pruned) = *step {
                prop_assert!(prune && index >= planned.len());
                prop_assert!((0..planned.len()).all(|other| planned[other].delete || (written[other] && exists[other])));
            }
        }
    }

    #[test]
    fn a_stale_child_outlives_those_that_came_after_it(stale in vec(modelled(), 1..6)) {
        let played = play(&[], &stale, true);
        for (step, exists, _) in &played.steps {
            if let Step::Delete(index, _) = *step {
                prop_assert!((0..stale.len()).all(|other| !exists[other] || !played.all[other].after.contains(&index)));
            }
        }
    }

    #[test]
    fn a_wanted_child_is_deleted_only_for_one_that_it_requires(planned in vec(modelled(), 0..6)) {
        let played = play(&planned, &[], true);
        let is_going = |index: usize| played.steps.iter().any(|(step, ..)| *step == Step::Find(index));
        for (step, exists, _) in &played.steps {
            if let Step::Delete(index, _) = *step && !planned[index].delete {
                prop_assert!(played.planned[index].requires.iter().any(|&other| !exists[other] || is_going(other)));
            }
        }
    }

    #[test]
    fn with_no_failure_one_pass_does_everything(mut planned in vec(modelled(), 0..6), mut stale in vec(modelled(), 0..4)) {
        for child in planned.iter_mut().chain(&mut stale) {
            (child.fails, child.delete) = (false, false);
        }
        let expected = [vec![State::Updated; planned.len()], vec![State::Deleted; stale.len()]].concat();
        prop_assert_eq!(play(&planned, &stale, true).states, expected);
    }
}

#[test]
fn a_kept_group_protects_its_own_children_and_those_in_no_group() {
    let desired = Desired { prune: true, kept_groups: vec!["db".into()], ..Desired::default() };
    assert_eq!(["db/a", "a", "dbx/a", "web/a"].map(|key| desired.prunes(key)), [false, false, true, true]);
}
