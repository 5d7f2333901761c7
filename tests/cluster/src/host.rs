//! The real `windlass` binary as a child process.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::Value;
use windlass_envtest::{User, free_port};

use crate::{
    CONTROLLER_PLUGIN, Call, HostBuilder, Object, Output, Plugin, Process, eventually, eventually_within, idle::Scrape,
    patience, replace_file, secs, service::Ports,
};

/// How long a host must not write to count as settled. It spans the first retries of a failed pass.
const CALM: Duration = Duration::from_millis(1500);
/// How much longer it gets while it visibly has work. A busy machine can hold up a start or a pass for seconds.
const STALL: Duration = secs(5);

impl HostBuilder {
    /// Starts it and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Host {
        let host = self.spawn();
        host.wait_ready();
        host
    }

    /// Starts it and returns at once.
    #[track_caller]
    pub fn spawn(self) -> Host {
        let host = Host {
            options: self,
            runs: Arc::default(),
            writes_taken: AtomicUsize::new(0),
            restarted: AtomicBool::new(false),
        };
        host.respawn();
        host
    }
}

/// A host exits if its first request gets no answer, and some tests give it only a few seconds.
fn is_connect_timeout(line: &str) -> bool {
    line.contains("did not answer in time") && line.contains("check that the cluster is running")
}

struct Run {
    process: Process,
    health: u16,
    metrics: u16,
}

/// A host with an API user of its own. It is killed when this is dropped, and a panic in it fails the test.
pub struct Host {
    options: HostBuilder,
    runs: Arc<Mutex<Vec<Arc<Run>>>>,
    writes_taken: AtomicUsize,
    /// Until the passes that follow a restart have been waited for.
    restarted: AtomicBool,
}

impl Host {
    fn run(&self) -> Arc<Run> {
        self.runs.lock().last().unwrap().clone()
    }

    pub fn user(&self) -> &User {
        &self.options.user
    }

    pub fn pid(&self) -> u32 {
        self.run().process.pid()
    }

    pub fn is_running(&self) -> bool {
        self.run().process.status().is_none()
    }

    /// Waits for `/readyz`.
    #[track_caller]
    pub fn wait_ready(&self) {
        eventually_within(patience() * 3, "the host to be ready", || {
            if !self.is_running() {
                let is_by_chance = |line: &str| line.contains("Address already in use") || is_connect_timeout(line);
                assert!(self.log().lines().any(is_by_chance), "the host ended while it was starting");
                self.respawn();
            }
            self.probe("/readyz") == Some(200)
        });
    }

    /// Kills it if it runs, and starts it again without waiting.
    #[track_caller]
    pub fn respawn(&self) {
        let mut runs = self.runs.lock();
        if let Some(run) = runs.last() {
            run.process.kill();
        }
        let health = free_port().unwrap();
        let metrics = free_port().unwrap();
        *self.options.ports.lock() = Ports { health, webhooks: free_port().unwrap() };
        runs.push(Arc::new(Run {
            process: Process::spawn(&mut self.options.command(health, metrics)),
            health,
            metrics,
        }));
    }

    /// Stops it in order if it runs, starts it again, and waits until it is ready. That is before its first pass, so
    /// the next [`Self::settle`] or [`Self::assert_quiet`] begins by waiting for the first passes.
    #[track_caller]
    pub fn restart(&self) {
        if self.is_running() {
            self.stop();
        }
        self.respawn();
        self.wait_ready();
        self.restarted.store(true, Ordering::Relaxed);
    }

    /// Sends SIGTERM and asserts that it exits with 0.
    #[track_caller]
    pub fn stop(&self) {
        self.signal(Signal::TERM);
        self.wait_exit().succeeds();
    }

    pub fn kill(&self) {
        self.run().process.kill();
    }

    /// [`Self::kill`] for another thread, such as a proxy's.
    pub fn killer(&self) -> impl Fn() + Send + Sync + 'static + use<> {
        let runs = Arc::downgrade(&self.runs);
        move || drop(runs.upgrade().inspect(|runs| runs.lock().last().unwrap().process.kill()))
    }

    pub fn signal(&self, signal: Signal) {
        self.run().process.signal(signal);
    }

    #[track_caller]
    pub fn wait_exit(&self) -> Output {
        self.run().process.wait()
    }

    /// All that it has printed since its latest start.
    pub fn log(&self) -> String {
        self.run().process.log()
    }

    /// The lines of [`Self::log`] that hold all of the words.
    pub fn logged(&self, words: &[&str]) -> Vec<String> {
        self.log().lines().filter(|line| words.iter().all(|word| line.contains(word))).map(String::from).collect()
    }

    /// Waits for a line that holds all of the words, and returns it.
    #[track_caller]
    pub fn wait_log(&self, words: &[&str]) -> String {
        self.run().process.wait_log(words)
    }

    #[track_caller]
    pub fn plugin_file(&self, name: &str) -> PathBuf {
        self.options.plugins.iter().find(|(plugin, _)| plugin.name == name).expect("a plugin of this host").1.clone()
    }

    /// Replaces the file of the plugin with the same name, and does not wait.
    #[track_caller]
    pub fn replace_plugin(&self, plugin: &Plugin) {
        replace_file(&self.plugin_file(&plugin.name), &plugin.bytes);
        self.options.api.changes.lock().note_indirect();
    }

    /// Replaces a settings file that was given at the start, and does not wait.
    #[track_caller]
    pub fn replace_settings(&self, plugin: &str, settings: Value) {
        replace_file(&self.options.settings[plugin], settings.to_string());
        self.options.api.changes.lock().note_indirect();
    }

    /// Replaces the plugin's file and waits until the new one runs.
    #[track_caller]
    pub fn reload(&self, plugin: &Plugin) {
        self.reload_by(&plugin.name, || replace_file(&self.plugin_file(&plugin.name), &plugin.bytes));
    }

    /// Replaces the plugin's settings and waits until it runs with them.
    #[track_caller]
    pub fn reload_settings(&self, plugin: &str, settings: Value) {
        self.reload_by(plugin, || replace_file(&self.options.settings[plugin], settings.to_string()));
    }

    #[track_caller]
    fn reload_by(&self, plugin: &str, change: impl FnOnce()) {
        let loads = || self.logged(&["plugin running", plugin]).len();
        let before = eventually(&format!("{plugin} to run"), || Some(loads()).filter(|loads| *loads > 0));
        change();
        eventually_within(patience() * 3, &format!("{plugin} to be reloaded"), || loads() > before);
    }

    fn fetch(&self, port: u16, path: &str) -> reqwest::Result<reqwest::blocking::Response> {
        self.options.api.cluster.http.get(format!("http://127.0.0.1:{port}{path}")).timeout(secs(20)).send()
    }

    /// The HTTP status of a path on the probe port, or none if nothing answers.
    pub fn probe(&self, path: &str) -> Option<u16> {
        self.fetch(self.run().health, path).ok().map(|response| response.status().as_u16())
    }

    /// Where `windlass serve` listens once it has hooks.
    pub fn webhook_port(&self) -> u16 {
        self.options.ports.lock().webhooks
    }

    pub fn metrics_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.run().metrics)
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        self.fetch(self.run().metrics, "/metrics").and_then(|response| response.text()).unwrap()
    }

    /// The sum of the samples of this name whose labels hold all of the words.
    #[track_caller]
    pub fn metric(&self, name: &str, words: &[&str]) -> f64 {
        Scrape(self.metrics()).values(name, words).sum()
    }

    /// Every request so far, over all restarts.
    #[track_caller]
    pub fn calls(&self) -> Vec<Call> {
        self.options.api.calls_by(&self.options.user.name)
    }

    /// Every write so far, refused ones and Events too. Reviews, Leases, dry runs and the registration of `run`'s hooks
    /// are not writes.
    #[track_caller]
    pub fn writes(&self) -> Vec<Call> {
        self.options.api.writes_by(&self.options.user.name)
    }

    /// The writes since the last call of this or of [`Self::settle`].
    #[track_caller]
    pub fn take_writes(&self) -> Vec<Call> {
        let mut writes = self.writes();
        writes.split_off(self.writes_taken.swap(writes.len(), Ordering::Relaxed))
    }

    /// Waits until it will make no write for 1.5 s, and then does [`Self::take_writes`]. An idle host takes no time.
    /// Wait for the expected state first: a host that is stuck is silent too.
    #[track_caller]
    pub fn settle(&self) -> Vec<Call> {
        self.wait_for_first_passes();
        let mut seen = self.writes().len();
        eventually("the host to stop writing", || {
            if !self.wait_idle(CALM) {
                self.wait_while_busy();
            }
            let writes = self.writes();
            let new = &writes[std::mem::replace(&mut seen, writes.len())..];
            if new.is_empty() { Ok(()) } else { Err(format!("its latest writes: {new:#?}")) }
        });
        self.take_writes()
    }

    /// Lets it do all that it would in this time, then asserts that it runs and has made no write since the last
    /// [`Self::settle`] or [`Self::take_writes`]. So whatever the test did in between, such as a restart, is covered.
    #[track_caller]
    pub fn assert_quiet(&self, duration: Duration) {
        self.wait_for_first_passes();
        self.wait_idle(duration);
        assert!(self.is_running(), "the host has ended");
        let writes = self.take_writes();
        assert!(writes.is_empty(), "the host should have been quiet and wrote {writes:#?}");
    }

    /// Returns true once the host is seen to have nothing left to do within `window` from now, or else false at its end.
    pub fn wait_idle(&self, window: Duration) -> bool {
        let end = Instant::now() + window;
        let mut earlier = None;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            let idle = self.scrape(left).filter(|scrape| self.is_idle(scrape, left, window));
            // A scrape is no snapshot, so work on its way from a cache to a queue shows only in the next one.
            let counts = idle.map(|scrape| (scrape.passes(), scrape.sum("rest_client_requests_total")));
            if counts.is_some() && counts == earlier {
                return true;
            }
            earlier = counts;
            thread::sleep(left.min(Duration::from_millis(if counts.is_some() { 50 } else { 100 })));
        }
        false
    }

    /// Gives up after [`STALL`], since a test may be holding up the work on purpose.
    fn wait_while_busy(&self) {
        let end = Instant::now() + STALL;
        let is_busy = |scrape: Scrape| scrape.is_busy() || scrape.is_starting();
        while Instant::now() < end && self.is_running() && self.scrape(STALL).is_none_or(is_busy) {
            thread::sleep(Duration::from_millis(100));
        }
    }

    fn is_idle(&self, scrape: &Scrape, time: Duration, window: Duration) -> bool {
        let options = &self.options;
        let runs_all = || match options.serves {
            true => self.controller_plugins().is_some_and(|plugins| {
                scrape.controllers() >= plugins.len() && plugins.iter().all(|plugin| scrape.is_done_with(plugin))
            }),
            false => scrape.controllers() >= options.plugins.len(),
        };
        let has_heard_all = options.api.changes.lock().have_reached(scrape, window);
        has_heard_all && !options.watches_disturbed.load(Ordering::Relaxed) && scrape.rests_for(time) && runs_all()
    }

    #[track_caller]
    fn wait_for_first_passes(&self) {
        if !self.restarted.swap(false, Ordering::Relaxed) || !self.is_running() {
            return;
        }
        let is_ready = |plugin: &Value| plugin.condition("Ready").is_some_and(|ready| ready["status"] == "True");
        eventually("the first passes after the restart", || {
            let runs_nothing =
                self.options.serves && self.controller_plugins().is_some_and(|all| !all.iter().any(is_ready));
            runs_nothing
                || self.scrape(patience()).is_some_and(|scrape| {
                    let has_no_parents = scrape.controllers() > 0 && scrape.rests_for(secs(3600));
                    (scrape.passes() > 0.0 && !scrape.is_busy()) || has_no_parents
                })
        });
    }

    fn scrape(&self, timeout: Duration) -> Option<Scrape> {
        let request = self.options.api.cluster.http.get(self.metrics_url() + "/metrics").timeout(timeout);
        request.send().and_then(|response| response.text()).ok().map(Scrape)
    }

    /// None while the API server is away.
    fn controller_plugins(&self) -> Option<Vec<Value>> {
        let api = &self.options.api;
        Some(api.request("GET", &api.path(CONTROLLER_PLUGIN, ""), None).ok()?.items("/items").to_vec())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let runs = self.runs.lock();
        if thread::panicking() {
            return;
        }
        for run in runs.iter() {
            // A plugin's panic is logged as JSON; only the host's own starts a line like this.
            let panicked = |line: &str| line.starts_with("thread '") && line.contains("panicked at");
            assert!(!run.process.log().lines().any(panicked), "the host panicked");
        }
    }
}
