//! Runs the target that `FUZZ_TARGET` names under libFuzzer.

#![no_main]

use std::{env, sync::LazyLock};

use windlass_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a folder of tests/fuzz/seeds")
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    (TARGET.check)(text);
});
