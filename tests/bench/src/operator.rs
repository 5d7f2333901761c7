//! The process under measurement: `windlass serve` or the baseline.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::PathBuf,
    thread,
    time::Instant,
};

use rustix::process::{Pid, kill_process};
use windlass_cluster_tests::{
    Process, Signal, command, eventually, eventually_within, free_port, patience, temp_dir, temp_file,
};

use crate::{
    figures::Topic,
    kea,
    options::{Options, Side},
    rig::{HOST_NAMESPACE, Rig},
    shelf::warm_cache,
    usage::{self, Memory},
};

/// Two ticks of CPU time in a second, with room for rounding.
const QUIET_SHARE: f64 = 0.025;
/// Under a wrapper the operator is not our child, so it leaves its pid in the file `$0`.
const TELL_PID: &str = r#"echo $$ >"$0"; exec "$@""#;

/// In KiB. What the Go runtime needs with no parents, with room to spare.
const GO_BASE_MEMORY: usize = 32 * 1024;
/// In KiB. About 1.5 times the live heap for one parent and its children. With less, the collector's CPU climbs.
const GO_MEMORY_PER_PARENT: usize = 27;

/// The ServiceAccount that a side signs in as.
pub fn account(side: Side) -> &'static str {
    match side {
        Side::Windlass => "windlass",
        Side::Baseline => "baseline",
        Side::Floor => kea::PLUGIN,
    }
}

/// All that it takes to start an operator, prepared before the clock runs.
pub struct Launch<'a> {
    options: &'a Options,
    side: Side,
    kubeconfig: PathBuf,
    gomemlimit: String,
    pub cache: PathBuf,
    pub wrap: Option<&'a str>,
    /// On loopback. Windlass opens it once a plugin has hooks.
    pub webhook_port: u16,
    pub arguments: Vec<String>,
}

impl<'a> Launch<'a> {
    pub fn new(options: &'a Options, rig: &Rig, side: Side) -> Self {
        Self::towards(&rig.plane().url(), options, rig, side)
    }

    pub fn towards(server: &str, options: &'a Options, rig: &Rig, side: Side) -> Self {
        let token = rig.service_account(account(side)).token;
        let kubeconfig = temp_file("kubeconfig", windlass_envtest::kubeconfig(server, rig.plane().ca(), &token));
        let (wrap, webhook_port) = (options.wrap.as_deref(), free_port().unwrap());
        let fitting = || format!("{}KiB", GO_BASE_MEMORY + GO_MEMORY_PER_PARENT * rig.parents);
        let gomemlimit = options.gomemlimit.clone().unwrap_or_else(fitting);
        Self { options, side, kubeconfig, gomemlimit, cache: warm_cache(), wrap, webhook_port, arguments: Vec::new() }
    }

    fn words(&self, metrics: &str) -> Vec<String> {
        let mut words = if self.side == Side::Windlass {
            vec![
                self.options.windlass.display().to_string(),
                "serve".into(),
                format!("--namespace={HOST_NAMESPACE}"),
                format!("--cache-dir={}", self.cache.display()),
                format!("--webhook-bind-address=127.0.0.1:{}", self.webhook_port),
                "--log-format=json".into(),
            ]
        } else {
            vec![
                self.options.baseline.display().to_string(),
                format!("--requeue-short={}", kea::REQUEUE),
                format!("--requeue-long={}", kea::REQUEUE),
            ]
        };
        words.extend([
            format!("--kubeconfig={}", self.kubeconfig.display()),
            format!("--metrics-bind-address={metrics}"),
            format!("--health-probe-bind-address={}", free_address()),
        ]);
        words.extend(self.arguments.clone());
        words
    }

    pub fn start(&self) -> Operator {
        let (metrics, pid_file) = (free_address(), temp_dir().join("pid"));
        let mut words = Vec::new();
        if let Some(wrap) = self.wrap {
            words.extend(wrap.split_whitespace().chain(["sh", "-c", TELL_PID]).map(String::from));
            words.push(pid_file.display().to_string());
        }
        words.extend(self.words(&metrics));
        let mut command = command(&words[0]);
        command.args(&words[1..]);
        if self.side == Side::Baseline {
            command.env("GOMEMLIMIT", &self.gomemlimit);
        }

        let started = Instant::now();
        let process = Process::spawn(&mut command);
        let told = || fs::read_to_string(&pid_file).ok()?.trim().parse::<u32>().ok();
        let pid = if self.wrap.is_some() { eventually("--wrap to start the operator", told) } else { process.pid() };
        Operator { process, pid, started, metrics }
    }
}

fn sum(metrics: &str, name: &str) -> f64 {
    let samples =
        metrics.lines().filter_map(|line| line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' '])));
    samples.map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn free_address() -> String {
    format!("127.0.0.1:{}", free_port().unwrap())
}

pub struct Operator {
    pub process: Process,
    pub pid: u32,
    pub started: Instant,
    metrics: String,
}

impl Operator {
    pub fn cpu_seconds(&self) -> f64 {
        usage::cpu_seconds(&[self.pid])
    }

    pub fn wait_quiet(&self) {
        usage::wait_quiet("the operator", &[self.pid], QUIET_SHARE);
    }

    /// Waits until each of so many parents has had a pass and all is quiet, and returns its CPU time up to then.
    pub fn wait_settled(&self, rig: &Rig, parents: usize) -> f64 {
        eventually_within(patience() * 10, "a pass for every parent", || {
            // An operator that waits for a busy API server looks quiet too.
            rig.wait_quiet();
            self.wait_quiet();
            // Read first, since a scrape costs the operator CPU.
            let (cpu, metrics) = (self.cpu_seconds(), self.metrics());
            let [passes, queued, active] =
                ["controller_runtime_reconcile_total", "workqueue_depth", "controller_runtime_active_workers"]
                    .map(|name| sum(&metrics, name));
            // One parent's second pass may stand in the count for another's first, which is then still to end.
            let is_done = passes >= parents as f64 && queued + active == 0.0;
            if is_done { Ok(cpu) } else { Err(format!("{passes} passes, {queued} queued and {active} under way")) }
        })
    }

    /// Records its memory once it has been quiet and then rested.
    pub fn note_memory_at_rest(&self, options: &Options, topic: &Topic) -> Memory {
        self.wait_quiet();
        thread::sleep(options.rest);
        let memory = Memory::of(self.pid);
        topic.add("resident_mb", "resident (MB)", memory.resident);
        topic.add("private_mb", "private (MB)", memory.private);
        topic.add("peak_resident_mb", "peak resident (MB)", memory.peak_resident);
        memory
    }

    /// The sum of a metric over its labels.
    pub fn metric(&self, name: &str) -> f64 {
        sum(&self.metrics(), name)
    }

    fn metrics(&self) -> String {
        let (mut connection, mut text) =
            (eventually("its metrics", || TcpStream::connect(&self.metrics)), String::new());
        connection.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        connection.read_to_string(&mut text).unwrap();
        text
    }

    /// In order, which lets a wrapper finish its work too.
    pub fn stop(self) {
        assert!(self.process.status().is_none(), "the operator has ended by itself");
        kill_process(Pid::from_raw(self.pid.cast_signed()).unwrap(), Signal::TERM).unwrap();
        self.process.wait().succeeds();
    }
}
