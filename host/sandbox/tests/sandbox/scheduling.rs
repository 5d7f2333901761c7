//! Spinning guests beside healthy ones, on one thread.

use std::{process::Command, time::Duration};

use tokio::task::JoinSet;
use windlass_core::plugin::limits::{Limits, MIB};
use windlass_sandbox::{MemoryBudget, Trap};

use crate::{guest::*, support::*};

#[tokio::test]
async fn healthy_passes_finish_while_fifty_spin_and_the_spinners_still_end() {
    let (sandbox, _dir) = sandbox();
    let spinner = Subject::load(&sandbox, desiring(SPIN).plugin()).await;
    let healthy = Subject::load(&sandbox, desiring(repeat(3, &sleep(1))).plugin()).await;
    let mut spinners = JoinSet::new();
    let spin = |spinners: &mut JoinSet<_>, timeout| {
        let spinner = spinner.clone();
        spinners.spawn(async move { spinner.desire(limits(|limits| limits.timeout = timeout)).await });
    };
    (0..50).for_each(|_| spin(&mut spinners, Duration::from_hours(1)));
    for _ in 0..20 {
        healthy.desire(Limits::default()).await.unwrap();
    }
    assert!(spinners.try_join_next().is_none());

    let timeout = Duration::from_millis(500);
    spin(&mut spinners, timeout);
    assert_eq!(spinners.join_next().await.unwrap().unwrap(), Err(Trap::Timeout(timeout)));
}

#[tokio::test]
async fn dozens_of_instances_are_alive_at_once_and_can_grow_large() {
    // They touch little of what they take, but would have to wait for one another in a smaller budget.
    MemoryBudget::of_process().set_limit(64 * 1024 * MIB);
    let grow_and_touch = "(drop (memory.grow (i32.const 1500))) (i32.store (i32.const 98000000) (i32.const 1))";
    let subject = Subject::of(desiring(grow_and_touch)).await;
    let mut instances = Vec::new();
    for _ in 0..64 {
        let mut instance = subject.instance(Limits::default()).await.unwrap();
        instance.desire().await.unwrap().unwrap();
        instances.push(instance);
    }
    assert!(instances.iter().all(|instance| instance.memory_bytes() > 1500 * PAGE));
}

#[test]
fn the_same_holds_in_16_gib_of_address_space() {
    let run = Command::new("sh")
        .args(["-c", r#"ulimit -v 16777216 && exec "$0" dozens_of_instances"#])
        .arg(std::env::current_exe().unwrap())
        .output()
        .unwrap();
    assert_says(String::from_utf8_lossy(&run.stdout), &["ok. 1 passed"]);
}
