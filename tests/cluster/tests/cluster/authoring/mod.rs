//! Plugin projects, in folders outside the checkout.

mod build;
mod dev;
mod libraries;
mod python;
mod tutorial;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use windlass_cluster_tests::*;

/// Lets a project use the tests' Rust for WebAssembly, and the dependencies that are already built with it.
fn with_toolchain(mut command: Command, dir: &Path) -> Command {
    command.current_dir(dir).env("CARGO", repo("scripts/wasm-cargo")).env("CARGO_TARGET_DIR", repo("target/wasm"));
    command
}

fn windlass_in(dir: &Path, arguments: &[&str]) -> Command {
    let mut command = with_toolchain(command("windlass"), dir);
    command.args(arguments);
    command
}

/// Rust projects share a target folder, so each needs a name of its own.
fn new_project(name: &str, language: &str) -> PathBuf {
    let dir = temp_dir();
    run(&mut windlass_in(&dir, &["new", name, "--lang", language])).succeeds();
    dir.join(name)
}

#[track_caller]
fn edit(file: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert_mentions(&text, &[from]);
    fs::write(file, text.replace(from, to)).unwrap();
}
