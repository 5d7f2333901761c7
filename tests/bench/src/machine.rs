//! The hardware, versions and sizes of a run.

use std::{ffi::OsStr, fs, process::Command, thread};

use windlass_envtest::find_program;

use crate::{
    options::{Options, Side},
    usage::{field, megabytes},
};

fn first_line(program: impl AsRef<OsStr>, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().ok();
    let text = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    text.lines().next().unwrap_or("unknown").into()
}

/// A Markdown list.
pub fn describe(options: &Options) -> String {
    let read = |file| fs::read_to_string(file).unwrap_or_default();
    let version = |name| first_line(find_program(name).unwrap_or_default(), &["--version"]);
    let cores = thread::available_parallelism().map_or(0, usize::from);
    let mut lines = vec![
        format!(
            "Machine: {cores} cores of {}, {:.0} GB, Linux {}; load {} at the start",
            field(&read("/proc/cpuinfo"), "model name").unwrap_or("an unknown processor"),
            megabytes(&read("/proc/meminfo"), "MemTotal").unwrap_or_default() / 1e3,
            read("/proc/sys/kernel/osrelease").trim(),
            read("/proc/loadavg").split(' ').next().unwrap_or_default(),
        ),
        format!("Control plane: {}, {}", version("kube-apiserver"), version("etcd")),
        format!(
            "Windlass: {}, in a checkout of {}",
            first_line(&options.windlass, &["--version"]),
            first_line("git", &["-C", env!("CARGO_MANIFEST_DIR"), "describe", "--always", "--dirty"]),
        ),
    ];
    if options.has(Side::Baseline) {
        lines.push(format!("Baseline: {}", first_line(&options.baseline, &["--version"])));
    }
    lines.push(format!("Sizes: {}", options.sizes().map(|(name, size)| format!("{name} {size}")).join(", ")));
    lines.iter().map(|line| format!("- {line}\n")).collect()
}
