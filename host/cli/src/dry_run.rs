//! What `diff` and `why` share: choosing the plugin, its settings and the identity that it runs as.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, anyhow};
use serde_json::Value;
use windlass_authoring::documents;
use windlass_cluster::{Api, Options};
use windlass_core::{crd::controller_plugin::Policy, journal::Signer, plugin::settings::Settings};
use windlass_engine::{Host, Revision, preview::Direct, signing_key};
use windlass_resident::Launch;
use windlass_sandbox::Plugin;

use crate::{cache::CacheOptions, connect::Connection, live::Installed, outbound::HttpOptions, remote::Access};

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// Look for ControllerPlugins only in this namespace
    #[arg(long, value_name = "NS")]
    operator_namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// The cluster as the kubeconfig's user.
pub struct Cluster {
    pub api: Api,
    /// The context's.
    pub namespace: String,
    pub operator_namespace: Option<String>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        // With no time left for writes, only a dry run can be sent.
        self.connect_with(Options { write_deadline: Some(Arc::new(|| None)), ..Options::default() }).await
    }

    pub async fn connect_with(&self, options: Options) -> anyhow::Result<Cluster> {
        let config = self.connection.config().await?;
        let namespace = config.default_namespace.clone();
        let api = Api::new(config, options)?;
        api.get_json("/api")
            .await
            .map_err(|why| anyhow!("{why}; check the kubeconfig, its context and the cluster"))?;
        Ok(Cluster { api, namespace, operator_namespace: self.operator_namespace.clone() })
    }
}

impl Cluster {
    pub async fn installed(&self) -> anyhow::Result<Vec<Installed>> {
        Ok(Installed::find(&self.api, self.operator_namespace.as_deref(), &self.namespace).await?)
    }
}

#[derive(clap::Args)]
pub struct DryRunArgs {
    /// A YAML or JSON file with the settings [default: those that the plugin runs with]
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
    #[command(flatten)]
    http: HttpOptions,
    /// Read and try writes as this user [default: the plugin's ServiceAccount for the code that runs, else yourself]
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    #[command(flatten)]
    cache: CacheOptions,
    #[command(flatten)]
    access: Access,
}

/// The code to run and the settings to run it with, where the user has given them.
pub struct Given {
    pub plugin: Option<Plugin>,
    settings: Option<Value>,
}

/// A plugin that is ready for passes on the live cluster.
pub struct Prepared {
    pub revision: Revision,
    pub policy: Policy,
    pub cluster: Arc<Direct>,
    /// For a resident plugin.
    pub launch: Option<Launch>,
    /// Where the code comes from and as whom it runs, in words.
    pub source: String,
    pub notes: Vec<String>,
}

impl DryRunArgs {
    pub async fn given(&self, file_or_image: Option<&str>) -> anyhow::Result<Given> {
        let settings = self.settings.as_deref().map(documents::read_value).transpose()?;
        let Some(file_or_image) = file_or_image else { return Ok(Given { plugin: None, settings }) };
        let component = self.access.open(file_or_image, None).await?.component;
        Ok(Given { plugin: Some(self.load(component).await?), settings })
    }

    async fn load(&self, component: Vec<u8>) -> anyhow::Result<Plugin> {
        Ok(self.cache.sandbox()?.load(component).await?)
    }

    /// What is not `given` comes from `installed`.
    pub async fn prepare(
        &self,
        cluster: &Cluster,
        given: &Given,
        installed: Option<&Installed>,
    ) -> anyhow::Result<Prepared> {
        let mut spec = installed.map(|installed| installed.spec.clone()).unwrap_or_default();
        let mut user = self.user.clone();
        let mut notes = Vec::new();
        let (plugin, origin) = match (&given.plugin, installed) {
            (Some(plugin), None) => (plugin.clone(), "as given".to_owned()),
            (Some(plugin), Some(it)) => (plugin.clone(), format!("in place of ControllerPlugin {}", it.key)),
            (None, None) => return Err(anyhow!("no plugin is given, and none runs")),
            (None, Some(installed)) => {
                let account = installed.user();
                if user.is_none() && cluster.api.impersonating(&account)?.get_json("/api").await.is_ok() {
                    user = Some(account);
                } else if user.is_none() {
                    // Code that the user did not choose must not both read with their permissions and call out.
                    let withheld = if spec.http.take().is_some() { ", and HTTP needs --allow-http" } else { "" };
                    notes.push(format!("you may not impersonate {account}, so your own permissions apply{withheld}"));
                }
                (self.load(self.pull(installed).await?).await?, format!("from ControllerPlugin {}", installed.key))
            }
        };
        let settings = given.settings.as_ref().or(installed.map(Installed::active_settings));
        let settings_source = || match (&self.settings, installed) {
            (Some(file), _) => documents::display_name(file),
            (None, Some(installed)) => format!("ControllerPlugin {}", installed.key),
            (None, None) => "no --settings FILE was given".to_owned(),
        };
        let settings = Settings::check(plugin.manifest(), settings.cloned().unwrap_or_default());
        let revision = Revision { settings: settings.with_context(settings_source)?, plugin };

        spec.http = self.http.added_to(spec.http.take())?;
        let policy = spec.policy().map_err(anyhow::Error::msg)?;
        let api = user.as_ref().map_or(Ok(cluster.api.clone()), |user| cluster.api.impersonating(user))?;
        let source = format!("{origin}, acting as {}", user.as_deref().unwrap_or("you"));
        let mut launch = None;
        if revision.manifest().resident.is_some() {
            let name = installed.map_or(&*revision.manifest().name, |installed| installed.key.name());
            launch =
                Launch::of(&Host::connect(cluster.api.clone()).await?, name, &api, &revision, &policy.clone().into());
        }
        // Few users may read the key. The parent's conditions still show what the host made of an entry.
        let key = match installed.and_then(|installed| installed.key.namespace()) {
            Some(namespace) => signing_key::load(&cluster.api, namespace).await.ok(),
            None => None,
        };
        let signer = key.map_or(Signer::Trusting, |key| key.map_or(Signer::NoKey, Signer::Key));
        let cluster = Arc::new(Direct::new(api, cluster.api.clone(), &policy, signer)?);
        Ok(Prepared { revision, policy, cluster, launch, source, notes })
    }

    /// The active digest, with the user's own credentials: from the image's repository, or else the operator's mirror.
    async fn pull(&self, installed: &Installed) -> anyhow::Result<Vec<u8>> {
        let Some((digest, active)) = installed.status.last_good() else {
            return Err(anyhow!("ControllerPlugin {} has no running revision; see `windlass status`", installed.key));
        };
        let registries = self.access.registries("Pulling")?;
        let pull = async |image| {
            let mut source = self.access.source(image, None);
            source.plain_http |= active.spec.plain_http;
            registries.recall(&source, digest).await
        };
        let pulled = match pull(&active.spec.image).await {
            Err(first) => pull(&active.reference).await.map_err(|_| first),
            pulled => pulled,
        };
        let remedy = "log in to its registry, or give the plugin's file";
        pulled.with_context(|| format!("cannot pull the plugin of ControllerPlugin {} ({remedy})", installed.key))
    }
}
