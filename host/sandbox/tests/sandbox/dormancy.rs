//! Idle plugins among many.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use windlass_core::plugin::limits::Limits;

use crate::{guest::*, support::*};

/// Each plugin that is linked has one mapping of code.
fn linked_from(cache: &Path) -> usize {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().filter(|line| line.contains(" r-xp ") && line.contains(cache.to_str().unwrap())).count()
}

async fn wait_linked(cache: &Path, count: usize) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while linked_from(cache) != count {
        assert!(Instant::now() < deadline, "{} plugins are linked, and not {count}", linked_from(cache));
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[tokio::test]
async fn all_but_sixteen_idle_plugins_are_unmapped_and_run_again_even_once_the_cache_is_cleared() {
    let (sandbox, dir) = sandbox();
    let busy = Subject::load(&sandbox, Guest::default().plugin()).await;
    let mut instance = busy.instance(Limits::default()).await.unwrap();
    let mut idle = Vec::new();
    for _ in 0..20 {
        idle.push(Subject::load(&sandbox, Guest::default().plugin()).await);
    }
    wait_linked(dir.path(), 17).await;
    fs::remove_dir_all(dir.path()).unwrap();

    // The plugin with an instance is the one that was used longest ago, and is not linked a second time.
    busy.desire(Limits::default()).await.unwrap();
    assert!(linked_from(dir.path()) <= 17);
    instance.desire().await.unwrap().unwrap();
    drop(instance);
    wait_linked(dir.path(), 16).await;

    let (first, second) = tokio::join!(idle[0].instance(Limits::default()), idle[0].instance(Limits::default()));
    assert!(linked_from(dir.path()) <= 17, "passes that start together share the code");
    drop((first.unwrap(), second.unwrap()));
    for subject in &idle {
        subject.desire(Limits::default()).await.unwrap();
    }
    wait_linked(dir.path(), 16).await;
}
