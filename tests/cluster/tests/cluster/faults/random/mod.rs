//! Edits, deletions, reloads, restarts and failing requests in an order that a seed chooses, and then calm.
//!
//! A seed fixes the steps but not their timing, so a failure may take a few runs to repeat.

mod model;
mod round;
mod usage;

use std::{env, thread, time::Instant};

use self::{round::Round, usage::Usage};
use super::*;

const SEEDS_WITHOUT_SOAK: u64 = 2;

fn plugin() -> Plugin {
    narrowed("probe", &["ConfigMap"], &["ConfigMap", "Secret", "Deployment"], &["ConfigMap"])
}

/// A host behind a proxy, in a namespace of its own.
struct Rig {
    t: Test,
    host: Host,
    proxy: Proxy,
    may_restart: bool,
}

impl Rig {
    fn start(may_restart: bool) -> Self {
        let t = Test::shared();
        let proxy = t.proxy();
        let host = t.host().plugin(plugin()).settings("probe", json!({})).through(&proxy);
        let host = host.args(&["--kube-api-timeout", "4s"]).start();
        Self { t, host, proxy, may_restart }
    }
}

struct NamesSeedOnFailure(u64);

impl Drop for NamesSeedOnFailure {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("seed {0} failed; repeat it with `make soak SOAK_SEED={0} SOAK_MINUTES=0`", self.0);
        }
    }
}

fn variable(name: &str) -> Option<u64> {
    let text = env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, and is {text:?}")))
}

/// With `SOAK_MINUTES` it goes on for that long, from `SOAK_SEED` or else from a random seed.
#[test]
fn any_order_of_edits_and_faults_ends_as_a_fresh_install_does() {
    let soak = variable("SOAK_MINUTES").map(|minutes| secs(minutes * 60));
    let first = variable("SOAK_SEED").unwrap_or_else(|| soak.map_or(1, |_| fastrand::u64(..1_000_000_000)));
    // Odd seeds restart their host. Even seeds share one process, in which a leak would add up.
    let rigs = [Rig::start(false), Rig::start(true)];
    let (fresh, lasting) = (Test::shared(), &rigs[0]);
    let _undisturbed = fresh.run(plugin());
    let (started, pid, mut samples) = (Instant::now(), lasting.host.pid(), Vec::new());

    for seed in first.. {
        let _named = NamesSeedOnFailure(seed);
        let rig = &rigs[seed as usize % 2];
        Round::new(rig, seed).play(&fresh);
        if soak.is_some() && !rig.may_restart {
            samples.push(Usage::of(rig));
            println!("{:5} s  seed {seed}  {}", started.elapsed().as_secs(), samples.last().unwrap());
        }
        if soak.map_or(seed + 1 - first == SEEDS_WITHOUT_SOAK, |duration| started.elapsed() > duration) {
            println!("seeds {first} to {seed} passed");
            break;
        }
    }
    assert_eq!(lasting.host.pid(), pid);
    if soak.is_some() {
        usage::assert_flat(&samples);
    }
}
