//! Plugins that run from files, and are reloaded when the files change.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use windlass_authoring::documents;
use windlass_core::{
    abi::error::{Cause, Error},
    crd::controller_plugin::{Policy, Spec},
    object::{Key, Kind, write::Write},
    plugin::{limits::Limits, settings::Settings},
    text::is_dns_label,
    webhook::configuration::parse_url,
};
use windlass_engine::{Host, PluginRuntime, Revision, Running};
use windlass_resident::{Launch, Leadership, Problem, Resident, Residents};
use windlass_sandbox::Sandbox;
use windlass_webhooks::{CertificateSource, Registration};

use crate::{hosting::HostOptions, input::read_component, outbound::HttpOptions};

const MANAGER: &str = "windlass-dev";
const POLL: Duration = Duration::from_millis(200);
/// For a new file that waits for the cluster, not for another change.
const RETRY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct PluginOptions {
    /// A YAML or JSON file with the settings of the plugin of that name; reloaded when it changes
    #[arg(long, value_name = "PLUGIN=FILE", value_parser = pair)]
    settings: Vec<(String, String)>,
    #[command(flatten)]
    http: HttpOptions,
    /// Cover only the parents in these namespaces, and no cluster-scoped ones
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// A limit for each pass, named as in a ControllerPlugin: memory=256Mi, cpuTime=2s, workers=32 and so on
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    limit: Vec<(String, String)>,
    /// Where the API server reaches this process's webhooks, if not at their own address
    #[arg(long, value_name = "https://HOST:PORT", value_parser = parse_url)]
    webhook_url: Option<String>,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write a name, then =, then its value")
}

impl PluginOptions {
    fn policy(&self) -> anyhow::Result<Policy> {
        let mut limits = Limits::default();
        for (name, value) in &self.limit {
            limits.set(name, value).map_err(anyhow::Error::msg)?;
        }
        if let Some(name) = self.namespaces.iter().find(|name| !is_dns_label(name)) {
            bail!("{name:?} is not the name of a namespace; correct --namespaces");
        }
        let spec = Spec { http: self.http.added_to(None)?, namespaces: self.namespaces.clone(), ..Spec::default() };
        Ok(Policy { limits, ..spec.policy().map_err(anyhow::Error::msg)? })
    }

    /// Checks all that can be checked without a cluster.
    pub async fn load(&self, files: &[PathBuf], sandbox: &Sandbox) -> anyhow::Result<Vec<PluginFile>> {
        let policy = self.policy()?;
        let mut plugins = Vec::new();
        for file in files {
            let stamp = stamp(file);
            plugins.push((
                file,
                stamp,
                sandbox.load(read_component(file)?).await.with_context(|| file.display().to_string())?,
            ));
        }
        let names: Vec<_> = plugins.iter().map(|(_, _, plugin)| plugin.manifest().name.clone()).collect();
        if let Some((name, _)) = self.settings.iter().find(|(name, _)| !names.contains(name)) {
            bail!("--settings names the plugin {name}, which is not among those given: {}", names.join(", "));
        }
        let mut loaded = Vec::new();
        for (index, (file, file_stamp, plugin)) in plugins.into_iter().enumerate() {
            let name = &names[index];
            ensure!(!names[..index].contains(name), "two of the files hold the plugin {name}; give only one");
            let mut given =
                self.settings.iter().filter(|(plugin, _)| plugin == name).map(|(_, file)| PathBuf::from(file));
            let settings_file = given.next();
            ensure!(given.next().is_none(), "--settings names the plugin {name} twice; give it one file");
            let stamps = (file_stamp, settings_file.as_deref().and_then(stamp));
            let revision = with_settings(plugin, settings_file.as_deref())?;
            let sandbox = sandbox.clone();
            let policy = policy.clone();
            loaded.push(PluginFile {
                file: file.clone(),
                settings_file,
                stamps,
                revision,
                sandbox,
                policy,
                installs_crds: false,
            });
        }
        Ok(loaded)
    }
}

/// Runs until `stop`. No plugin starts unless all can.
pub async fn host_files(
    host: &Arc<Host>,
    plugins: Vec<PluginFile>,
    PluginOptions { webhook_url, .. }: &PluginOptions,
    options: &HostOptions,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let webhooks = options.webhooks(host, "127.0.0.1:0", CertificateSource::Memory { url: webhook_url.clone() });
    let health = options.serve_endpoints(host, &webhooks, ("0", "0"))?;
    let mut deployments = Vec::new();
    for plugin in &plugins {
        let Some(deployment) = stop.run_until_cancelled(plugin.prepare(host)).await else { return Ok(()) };
        deployments.push(deployment?);
    }
    let mut runs = JoinSet::new();
    for (plugin, deployment) in plugins.into_iter().zip(deployments) {
        let (residents, registration) = (health.residents.clone(), Registration::new(webhooks.clone()));
        let mut serving = Serving { host: host.clone(), residents, registration, program: None };
        serving.serve_hooks(&deployment).await;
        serving.lead(&deployment).await;
        runs.spawn(plugin.keep_running(serving, deployment, stop.clone()));
    }
    health.mark_started();
    runs.join_all().await;
    webhooks.close(false).await;
    Ok(())
}

/// What a plugin has beside its controllers.
struct Serving {
    host: Arc<Host>,
    residents: Arc<Residents>,
    registration: Registration,
    program: Option<Leadership>,
}

impl Serving {
    /// Starts a resident plugin, unless it runs already.
    fn resident(&self, runtime: &PluginRuntime) -> Option<Arc<Resident>> {
        Launch::of_runtime(&self.host, &runtime.revision.manifest().name, runtime).map(|it| self.residents.get(it))
    }

    async fn lead(&mut self, runtime: &PluginRuntime) {
        let next = self.resident(runtime);
        Leadership::pass_on(&mut self.program, next).await;
    }

    /// The controllers are of use even where the hooks cannot be registered.
    async fn serve_hooks(&mut self, PluginRuntime { api, revision, policy, .. }: &PluginRuntime) {
        let plugin = &revision.manifest().name;
        let hooks = self.residents.hooks(&self.host, plugin, api, revision, policy);
        if let Err(error) = async { self.registration.serve(hooks?.0).await }.await {
            tracing::error!(plugin, %error, "its hooks are not called");
        }
    }
}

/// Changes when a file is rewritten or replaced.
type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(file: &Path) -> Stamp {
    fs::metadata(file).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}

fn with_settings(plugin: windlass_sandbox::Plugin, file: Option<&Path>) -> anyhow::Result<Revision> {
    let given = file.map(documents::read_value).transpose()?.unwrap_or(Value::Null);
    let source = || match file {
        Some(file) => file.display().to_string(),
        None => format!("no --settings {}=FILE was given", plugin.manifest().name),
    };
    Ok(Revision { settings: Settings::check(plugin.manifest(), given).with_context(source)?, plugin })
}

pub struct PluginFile {
    file: PathBuf,
    settings_file: Option<PathBuf>,
    stamps: (Stamp, Stamp),
    revision: Revision,
    sandbox: Sandbox,
    policy: Policy,
    /// For a throwaway cluster.
    pub installs_crds: bool,
}

impl PluginFile {
    pub async fn install_crds(&self, host: &Host) -> anyhow::Result<()> {
        install_crds(host, &self.revision).await
    }

    /// A missing CRD is no error: the controller says so and waits for it.
    async fn prepare(&self, host: &Arc<Host>) -> anyhow::Result<PluginRuntime> {
        let deployment =
            PluginRuntime::prepare(host, host.api.clone(), self.revision.clone(), self.policy.clone(), None)?;
        match deployment.check_parent_kinds().await {
            Err(failure) if failure.cause == Cause::Invalid => {
                Err(failure).with_context(|| self.file.display().to_string())
            }
            _ => Ok(deployment),
        }
    }

    async fn keep_running(mut self, mut serving: Serving, deployment: PluginRuntime, stop: CancellationToken) {
        let host = serving.host.clone();
        let mut running = Running::start(deployment);
        self.announce();
        let mut complaint = None;
        while let Some(stamps) = stop.run_until_cancelled(self.next_change()).await {
            let Some(loaded) = stop.run_until_cancelled(self.reload(&serving, &running)).await else { break };
            let name = self.revision.manifest().name.clone();
            let awaits_cluster = loaded.as_ref().is_err_and(may_pass);
            match loaded {
                Ok((deployment, resident)) => {
                    self.revision = deployment.revision.clone();
                    serving.serve_hooks(&deployment).await;
                    if resident.is_none() {
                        serving.lead(&deployment).await;
                    }
                    running.swap(deployment).await;
                    Leadership::pass_on(&mut serving.program, resident).await;
                    host.count_reload(&name, "swapped");
                    self.announce();
                }
                Err(error) if complaint.replace(stamps) != Some(stamps) => {
                    host.count_reload(&name, "failed");
                    let file = self.file.display();
                    let error = format!("{error:#}");
                    tracing::error!(plugin = name, %file, error, running = self.revision.plugin.digest(), "plugin not loaded");
                }
                Err(_) => {}
            }
            if awaits_cluster {
                stop.run_until_cancelled(tokio::time::sleep(RETRY)).await;
            } else {
                self.stamps = stamps;
            }
        }
        running.stop().await;
        Leadership::pass_on(&mut serving.program, None).await;
        serving.registration.remove().await;
    }

    fn announce(&self) {
        let manifest = self.revision.manifest();
        tracing::info!(
            plugin = manifest.name,
            version = manifest.version,
            digest = self.revision.plugin.digest(),
            "plugin running"
        );
    }

    /// Waits until the files have changed and then stayed the same for a moment, so that half a file is not read.
    async fn next_change(&self) -> (Stamp, Stamp) {
        let mut before = self.stamps;
        loop {
            tokio::time::sleep(POLL).await;
            let now = (stamp(&self.file), self.settings_file.as_deref().and_then(stamp));
            if now != self.stamps && std::mem::replace(&mut before, now) == now {
                return now;
            }
        }
    }

    async fn reload(
        &self,
        serving: &Serving,
        running: &Running,
    ) -> anyhow::Result<(PluginRuntime, Option<Arc<Resident>>)> {
        let host = &serving.host;
        let plugin = self.sandbox.load(read_component(&self.file)?).await?;
        let old = &self.revision.manifest().name;
        let new = &plugin.manifest().name;
        ensure!(
            old == new,
            "the file now holds the plugin {new}, which does not own the children of {old}; restart to run it"
        );
        let revision = with_settings(plugin, self.settings_file.as_deref())?;
        if self.installs_crds {
            install_crds(host, &revision).await?;
        }
        let deployment = PluginRuntime::prepare(host, host.api.clone(), revision, self.policy.clone(), None)?;
        if running.waiting().is_none() {
            deployment.check_parent_kinds().await?;
        }
        let resident = serving.resident(&deployment);
        if let Some(resident) = &resident {
            resident.started().await?;
        }
        Ok((deployment, resident))
    }
}

fn may_pass(error: &anyhow::Error) -> bool {
    error.is::<Error>()
        || error.downcast_ref::<Problem>().is_some_and(|problem| problem.reason == "SettingsUnavailable")
}

/// And a resident plugin's own namespace.
async fn install_crds(host: &Host, revision: &Revision) -> anyhow::Result<()> {
    if let Some(resident) = &revision.manifest().resident {
        let name = resident.process(revision.settings.value()).namespace;
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let (kind, write) =
            (Kind::new("v1", "Namespace", "namespaces", false), Write::Apply { body, manager: MANAGER.into() });
        host.api.write(&kind, &Key::new("", &name), &write, false).await.context("cannot create its own namespace")?;
    }
    let kind = windlass_cluster::crd_kind();
    for crd in &revision.manifest().crds {
        let key = Key::new("", crd["metadata"]["name"].as_str().unwrap_or_default());
        let write = Write::Apply { body: crd.clone(), manager: MANAGER.into() };
        let mut stored = host
            .api
            .write(&kind, &key, &write, false)
            .await
            .with_context(|| format!("cannot install the CRD {key}"))?;
        for attempt in 0.. {
            let status = stored.map_or(json!({}), |crd| crd.field("status"));
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            if conditions.any(|it| it["type"] == "Established" && it["status"] == "True") {
                break;
            }
            ensure!(attempt < 600, "the CRD {key} is not accepted; check its names: {}", status["conditions"]);
            tokio::time::sleep(POLL / 4).await;
            stored = host.api.get(&kind, &key).await?.map(|live| live.object);
        }
    }
    Ok(())
}
