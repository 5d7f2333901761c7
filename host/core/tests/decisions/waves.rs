use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use windlass_core::{
    crd::{
        rollout_spec::{Staging, WaveSize},
        rollout_status::{RolloutStatus, ShortHash},
        waves::{Clock, Evidence, Health, MOST_STAGED, Seen, Survey},
    },
    object::{Id, Key},
};

use crate::{seeded, site};

fn survey(healths: impl IntoIterator<Item = Health>) -> Survey {
    let seen = |(index, health): (usize, Health)| {
        let id = Id::new(&site(), &Key::new("home", &format!("p{index}")));
        (ShortHash::of_parent(&id), Seen { id, rank: ShortHash::of(&index.to_string()), is_canary: false, health })
    };
    healths.into_iter().enumerate().map(seen).collect()
}

fn lined_up(survey: &Survey) -> RolloutStatus {
    let mut rollout = RolloutStatus::default();
    rollout.line_up(&survey.keys().copied().collect(), survey);
    rollout
}

fn at(seconds: u64) -> Clock {
    let elapsed = Duration::from_secs(seconds);
    Clock { now: Timestamp::UNIX_EPOCH + elapsed, running_for: elapsed }
}

/// Each survey is seen twice, a second apart.
fn evidence(surveys: &[&Survey]) -> Evidence {
    let mut evidence = Evidence::default();
    for (second, survey) in surveys.iter().flat_map(|survey| [survey, survey]).enumerate() {
        evidence.add(survey, at(second as u64).now);
    }
    evidence
}

/// Plays a rollout in which a parent has `after` once it has moved, through a new leader at each step. Returns it as it
/// ended, with the number of parents that had moved after each wave.
fn play(mut survey: Survey, staging: &Staging, after: &Health) -> (RolloutStatus, Vec<i64>) {
    let (mut rollout, mut sizes) = (lined_up(&survey), Vec::new());
    loop {
        let wave = rollout.next_wave(staging, &survey);
        if wave.is_empty() {
            return (rollout, sizes);
        }
        rollout.begin_wave(&wave, &survey, Timestamp::UNIX_EPOCH);
        sizes.push(rollout.updated);
        for seen in survey.iter_mut().filter(|(hash, seen)| wave.contains(hash) && seen.health == Health::Good) {
            seen.1.health = after.clone();
        }
        rollout = serde_json::from_value(serde_json::to_value(rollout).unwrap()).unwrap();
        if !rollout.judge(staging, &survey, &evidence(&[&survey]), at(600)) {
            return (rollout, sizes);
        }
    }
}

fn healths() -> impl Strategy<Value = Vec<Health>> {
    let one = prop_oneof![3 => Just(Health::Good), 1 => Just(Health::Unjudged), 2 => Just(Health::Bad("down".into()))];
    prop::collection::vec(one, 1..60)
}

fn waves() -> impl Strategy<Value = Vec<WaveSize>> {
    let one = prop_oneof![(1..80_u32).prop_map(WaveSize::Parents), (1..=100_u8).prop_map(WaveSize::Percent)];
    prop::collection::vec(one, 1..5)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_good_revision_gets_each_parent_once_whatever_was_unhealthy_before(before in healths(), waves in waves()) {
        let (rollout, _) = play(survey(before.clone()), &Staging { waves, ..Staging::default() }, &Health::Good);
        prop_assert_eq!((rollout.moved.0.len(), rollout.moved.to_set().len()), (before.len(), before.len()));
        prop_assert!(rollout.stop.is_none() && rollout.waiting.is_empty());
    }

    #[test]
    fn a_bad_revision_gets_one_parent_and_it_was_healthy(before in healths()) {
        prop_assume!(before.contains(&Health::Good));
        let survey = survey(before);
        let (rollout, sizes) = play(survey.clone(), &Staging::default(), &Health::Bad("crashes".into()));
        prop_assert_eq!(sizes, [1]);
        let first = &survey[&rollout.moved.0[0]];
        prop_assert_eq!(&first.health, &Health::Good);
        let expected = format!("wave 1 was not healthy within 10m: {}: crashes", first.id);
        prop_assert_eq!(rollout.stop.unwrap().message, expected);
    }
}

#[test]
fn the_default_waves_are_one_parent_a_twentieth_a_quarter_and_the_rest() {
    let sizes = |parents: usize| play(survey(vec![Health::Good; parents]), &Staging::default(), &Health::Good).1;
    assert_eq!(sizes(200), [1, 10, 50, 200]);
    assert_eq!(sizes(3), [1, 3]);
    assert_eq!(lined_up(&survey(vec![Health::Good; MOST_STAGED + 1])).waiting.0.len(), MOST_STAGED);
}

#[test]
fn a_first_parent_that_is_deleted_or_paused_proves_nothing() {
    for remains in [None, Some(Health::Unjudged)] {
        let mut survey = survey(vec![Health::Good; 200]);
        let mut rollout = lined_up(&survey);
        let first = rollout.next_wave(&Staging::default(), &survey);
        rollout.begin_wave(&first, &survey, Timestamp::UNIX_EPOCH);
        let seen = survey.remove(&first[0]).unwrap();
        survey.extend(remains.map(|health| (first[0], Seen { health, ..seen })));
        assert_eq!(rollout.next_wave(&Staging::default(), &survey).len(), 1);
    }
}

#[test]
fn the_deadline_does_not_run_during_a_pause_and_a_new_leader_gets_a_minute() {
    let mut survey = survey([Health::Good]);
    let mut rollout = lined_up(&survey);
    let staging = Staging::default();
    rollout.begin_wave(&rollout.next_wave(&staging, &survey), &survey, Timestamp::UNIX_EPOCH);
    survey.values_mut().for_each(|seen| seen.health = Health::Unserved);
    let mut stops = |staging: &Staging, clock: Clock| {
        !rollout.judge(staging, &survey, &Evidence::default(), clock) && rollout.stop.is_some()
    };
    assert!(!stops(&staging, at(599)));
    assert!(!stops(&staging, Clock { running_for: Duration::from_secs(59), ..at(900) }));
    assert!(!stops(&Staging { is_paused: true, ..staging.clone() }, at(900)));
    assert!(!stops(&staging, at(1000)) && !stops(&staging, at(1599)));
    assert!(stops(&staging, at(1600)));
    assert!(stops(&Staging { retry: Some("another".into()), ..staging }, at(1601)));
}

#[test]
fn a_wave_needs_each_parent_to_be_healthy_for_a_moment_and_nine_in_ten_at_once() {
    let staging = Staging { waves: vec![WaveSize::Percent(100)], ..Staging::default() };
    let with_unhealthy = |range: std::ops::Range<usize>| {
        survey((0..20).map(|index| if range.contains(&index) { Health::Bad("rolling".into()) } else { Health::Good }))
    };
    let is_good = |surveys: &[&Survey]| {
        let before = with_unhealthy(0..0);
        let mut rollout = lined_up(&before);
        rollout.begin_wave(&rollout.next_wave(&staging, &before), &before, Timestamp::UNIX_EPOCH);
        rollout.judge(&staging, surveys[surveys.len() - 1], &evidence(surveys), at(10))
    };
    assert!(is_good(&[&with_unhealthy(0..5), &with_unhealthy(5..7)]));
    assert!(!is_good(&[&with_unhealthy(0..5), &with_unhealthy(5..8)]));
    assert!(!is_good(&[&with_unhealthy(0..5), &with_unhealthy(4..5)]));
}
