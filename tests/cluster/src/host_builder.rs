//! The command line of a host.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
    process::Command,
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::Mutex;
use serde_json::Value;
use windlass_envtest::User;

use crate::{
    Api, Plugin, Proxy, command, repo,
    service::{Ports, Service},
    temp_dir, temp_file,
};

#[must_use = "call `start` or `spawn`"]
pub struct HostBuilder {
    pub(crate) api: Api,
    pub(crate) user: User,
    server: String,
    pub(crate) serves: bool,
    namespaces: Vec<String>,
    pub(crate) plugins: Vec<(Plugin, PathBuf)>,
    pub(crate) settings: BTreeMap<String, PathBuf>,
    cache: PathBuf,
    arguments: Vec<OsString>,
    environment: Vec<(String, String)>,
    wrapper: Vec<String>,
    pub(crate) watches_disturbed: Arc<AtomicBool>,
    pub(crate) ports: Arc<Mutex<Ports>>,
}

impl HostBuilder {
    pub(crate) fn run(api: Api, user: User) -> Self {
        Self {
            user,
            server: api.cluster.plane.url(),
            serves: false,
            namespaces: vec![api.namespace.clone()],
            plugins: Vec::new(),
            settings: BTreeMap::new(),
            // It outlasts the test process, because compiling is most of what a short test costs.
            cache: repo("target/test-cache/windlass"),
            arguments: Vec::new(),
            environment: Vec::new(),
            wrapper: Vec::new(),
            watches_disturbed: Arc::default(),
            ports: Arc::default(),
            api,
        }
    }

    pub(crate) fn serve(api: Api, user: User) -> Self {
        Self { serves: true, cache: temp_dir(), ..Self::run(api, user) }
    }

    /// Adds a plugin, in a file of this host's own.
    pub fn plugin(mut self, plugin: impl Into<Plugin>) -> Self {
        let plugin = plugin.into();
        let file = plugin.file();
        self.plugins.push((plugin, file));
        self
    }

    pub fn settings(mut self, plugin: &str, settings: Value) -> Self {
        self.settings.insert(plugin.into(), temp_file("settings.yaml", settings.to_string()));
        self
    }

    /// Covers these namespaces in place of the test's; none means all.
    pub fn namespaces(mut self, namespaces: &[&str]) -> Self {
        self.namespaces = namespaces.iter().map(|&namespace| namespace.into()).collect();
        self
    }

    pub fn allow_http(self, origin: &str) -> Self {
        self.args(&["--allow-http", origin])
    }

    pub fn limit(self, name: &str, value: &str) -> Self {
        self.args(&["--limit", &format!("{name}={value}")])
    }

    pub fn args(mut self, arguments: &[impl AsRef<OsStr>]) -> Self {
        self.arguments.extend(arguments.iter().map(OsString::from));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache = folder.into();
        self
    }

    /// Acts as this user in place of a new administrator.
    pub fn user(mut self, user: &User) -> Self {
        self.user = user.clone();
        self
    }

    pub fn through(mut self, proxy: &Proxy) -> Self {
        self.server = proxy.url();
        self.watches_disturbed = proxy.has_disturbed_watches.clone();
        self
    }

    /// Starts it by way of a program that then executes it, such as `["prlimit", "--as=17179869184"]`.
    pub fn wrapped_in(mut self, wrapper: &[&str]) -> Self {
        self.wrapper = wrapper.iter().map(|&word| word.into()).collect();
        self
    }

    pub(crate) fn behind(self, service: &Service) -> Self {
        service.add(&self.ports);
        self
    }

    pub(crate) fn command(&self, health: u16, metrics: u16) -> Command {
        let mut command = command(self.wrapper.first().map_or("windlass", String::as_str));
        if let [_, rest @ ..] = self.wrapper.as_slice() {
            command.args(rest).arg(crate::windlass_binary());
        }
        if self.serves {
            command.args(["serve", "--namespace", &self.api.namespace]);
            if !self.arguments.contains(&"--webhook-bind-address".into()) {
                command.args(["--webhook-bind-address", &format!("127.0.0.1:{}", self.ports.lock().webhooks)]);
            }
        } else {
            command.arg("run").args(self.plugins.iter().map(|(_, file)| file));
            if !self.namespaces.is_empty() {
                command.args(["--namespaces", &self.namespaces.join(",")]);
            }
        }
        for (plugin, file) in &self.settings {
            command.args(["--settings", &format!("{plugin}={}", file.display())]);
        }
        let kubeconfig = self.api.as_user(&self.user).kubeconfig_at(&self.server);
        let defaults: [(&str, OsString); 5] = [
            ("--kubeconfig", kubeconfig.into()),
            ("--cache-dir", self.cache.clone().into()),
            ("--log-format", "json".into()),
            ("--health-probe-bind-address", format!("127.0.0.1:{health}").into()),
            ("--metrics-bind-address", format!("127.0.0.1:{metrics}").into()),
        ];
        for (flag, value) in defaults.into_iter().filter(|(flag, _)| !self.arguments.contains(&flag.into())) {
            command.arg(flag).arg(value);
        }
        command.args(&self.arguments).envs(self.environment.iter().cloned());
        command
    }
}
