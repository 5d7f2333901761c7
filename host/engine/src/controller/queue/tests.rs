use super::{
    turns::{HIGHEST_FIRST, LATE, PAUSE_IN_CONGESTION},
    *,
};

fn key(name: &str) -> Key {
    Key::new("n", name)
}

fn open() -> Queue {
    Queue { stage: Stage::Open, ..Queue::default() }
}

fn wrote(own_writes: Vec<OwnWrite>) -> Finish {
    Finish { state: Some(ParentState::default()), again_at: None, own_writes }
}

#[test]
fn a_change_overtakes_a_sweep_which_leaves_workers_free() {
    let (mut queue, now) = (open(), Instant::now());
    ["a", "b", "c"].iter().for_each(|name| queue.wake(&key(name), Priority::Resync, None, now));
    assert_eq!(queue.take(4, now).unwrap().key, key("a"));
    assert!(queue.take(4, now).is_none());
    queue.wake(&key("c"), Priority::Change, None, now);
    assert_eq!(queue.take(4, now).unwrap().key, key("c"));
    assert_eq!(queue.depth(), 1);
}

#[test]
fn while_caches_load_only_edits_run_and_no_other_wake_is_lost() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    for (name, priority) in [("a", Priority::Change), ("b", Priority::Edit), ("c", Priority::Resync)] {
        queue.wake(&key(name), priority, None, now);
    }
    let mut taken_at = |stage| {
        queue.stage = stage;
        Vec::from_iter(std::iter::from_fn(|| queue.take(16, now)).map(|job| job.key.name().to_owned())).concat()
    };
    assert_eq!([Stage::Closed, Stage::EditsOnly, Stage::Open].map(&mut taken_at), ["", "b", "ac"]);
}

#[test]
fn congestion_allows_two_passes_and_then_one_more_every_two_seconds_up_to_the_workers() {
    for (workers, expected) in [(1, [1, 0, 0, 0, 0]), (3, [2, 0, 1, 0, 0]), (16, [2, 0, 1, 1, 4])] {
        let (mut queue, start) = (open(), Instant::now());
        (0..8).for_each(|index| queue.wake(&key(&index.to_string()), Priority::Edit, None, start));
        let started = [(0, true), (1999, true), (2000, true), (4000, true), (4000, false)].map(|(ms, congested)| {
            queue.congested = congested;
            std::iter::from_fn(|| queue.take(workers, start + Duration::from_millis(ms))).count()
        });
        assert_eq!(started, expected, "{workers} workers");
    }
}

#[test]
fn slow_retries_do_not_hold_back_an_edit_in_congestion() {
    let (mut queue, start) = (open(), Instant::now());
    (0..20).for_each(|index| queue.wake(&key(&index.to_string()), Priority::Timer, None, start));
    assert_eq!(std::iter::from_fn(|| queue.take(16, start)).count(), 14);
    let later = start + PAUSE_IN_CONGESTION;
    queue.congested = true;
    queue.wake(&key("edited"), Priority::Edit, None, later);
    assert_eq!(queue.take(16, later).unwrap().key, key("edited"));
}

#[test]
fn an_edit_goes_ahead_of_new_parents_and_those_ahead_of_woken_ones() {
    let (mut queue, now) = (open(), Instant::now());
    for (name, priority) in [("c", Priority::Change), ("b", Priority::Parent), ("a", Priority::Edit)] {
        queue.wake(&key(name), priority, None, now);
    }
    let taken = std::iter::from_fn(|| queue.take(16, now)).map(|job| job.key.name().to_owned());
    assert_eq!(String::from_iter(taken), "abc");
}

#[test]
fn a_crowd_that_hangs_leaves_workers_for_those_who_come_later() {
    for priority in [Priority::Change, Priority::Parent, Priority::Edit] {
        let (mut queue, start) = (open(), Instant::now());
        (0..100).for_each(|index| queue.wake(&key(&index.to_string()), priority, None, start));
        assert_eq!(std::iter::from_fn(|| queue.take(16, start)).count(), 14);
        for (name, priority) in [("woken", Priority::Change), ("edited", Priority::Edit)] {
            queue.wake(&key(name), priority, None, start + LATE);
            assert_eq!(queue.take(16, start + LATE).unwrap().key, key(name));
        }
    }
}

#[test]
fn a_crowd_that_comes_one_by_one_leaves_the_last_worker_too() {
    let (mut queue, mut now) = (open(), Instant::now());
    for index in 0..100 {
        now += LATE / 5;
        queue.wake(&key(&index.to_string()), Priority::Edit, None, now);
        queue.take(16, now);
    }
    queue.wake(&key("later"), Priority::Edit, None, now + LATE);
    assert_eq!(queue.take(16, now + LATE).unwrap().key, key("later"));
}

#[test]
fn parents_that_were_slow_get_three_quarters_of_the_workers() {
    let (mut queue, mut now) = (open(), Instant::now());
    let crowd = Vec::from_iter((0..30).map(|index| key(&index.to_string())));
    for key in &crowd {
        queue.wake(key, Priority::Change, None, now);
        queue.take(16, now).unwrap();
        now += SLOW_PASS;
        queue.finish(key, wrote(Vec::new()), now);
    }
    crowd.iter().for_each(|key| queue.wake(key, Priority::Change, None, now));
    assert_eq!(std::iter::from_fn(|| queue.take(16, now)).count(), 12);
}

#[test]
fn no_wake_is_lost_and_no_parent_has_two_passes_at_once() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut queue, mut now, workers) = (open(), Instant::now(), random.usize(1..20));
        let (mut woken, mut active) = (HashSet::new(), Vec::new());
        for step in 0..2000 {
            now += Duration::from_millis(random.u64(..200));
            if step < 1000 {
                let name = key(&random.u8(..40).to_string());
                queue.wake(&name, random.choice(HIGHEST_FIRST).unwrap(), None, now);
                woken.insert(name);
            }
            while let Some(job) = queue.take(workers, now) {
                assert!(!active.contains(&job.key) && active.len() < workers, "seed {seed}");
                woken.remove(&job.key);
                active.push(job.key);
            }
            if let Some(index) = random.choice(0..active.len()).filter(|_| random.bool()) {
                queue.finish(&active.swap_remove(index), wrote(Vec::new()), now);
            }
        }
        assert!(woken.is_empty() && queue.depth() == 0, "seed {seed}: {woken:?}");
    }
}

#[test]
fn a_wake_during_a_pass_runs_after_it_unless_it_was_the_passs_own_write() {
    for (own, runs_again) in [((1, 7), false), ((1, 6), true)] {
        let (mut queue, now) = (open(), Instant::now());
        queue.wake(&key("a"), Priority::Change, None, now);
        queue.take(4, now).unwrap();
        queue.wake(&key("a"), Priority::Change, Some((1, 7)), now);
        assert!(queue.take(4, now).is_none());
        queue.finish(&key("a"), wrote(vec![own]), now);
        assert_eq!(queue.take(4, now).is_some(), runs_again);
    }
}

#[test]
fn after_a_restore_no_change_is_taken_for_an_own_write_and_no_state_is_kept() {
    let now = Instant::now();
    let mut queue = open();
    queue.wake(&key("a"), Priority::Change, None, now);
    let mut state = queue.take(4, now).unwrap().state;
    state.failures = 3;
    queue.finish(&key("a"), Finish { state: Some(state), ..wrote(vec![(1, 6), (1, 7)]) }, now);
    queue.wake(&key("a"), Priority::Change, Some((1, 6)), now);
    assert!(queue.take(4, now).is_none());

    queue.forget_history();
    queue.wake(&key("a"), Priority::Change, Some((1, 6)), now);
    assert_eq!(queue.take(4, now).unwrap().state.failures, 0);
}

#[test]
fn a_parent_that_never_settles_is_slowed_but_an_edit_is_not() {
    let (mut queue, now) = (open(), Instant::now());
    let mut passes = 0;
    queue.wake(&key("a"), Priority::Change, None, now);
    while queue.take(4, now).is_some() {
        passes += 1;
        queue.finish(&key("a"), wrote(vec![(1, passes)]), now);
        queue.wake(&key("a"), Priority::Change, None, now);
    }
    assert_eq!((passes, queue.next_timer()), (31, Some(now + Duration::from_millis(500))));
    queue.wake(&key("a"), Priority::Edit, None, now);
    assert!(queue.take(4, now).is_some());
}
