//! What the commands that reach a registry share.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use windlass_authoring::documents;
use windlass_registry::{Config, Credentials, Keys, Registries, Source, names_registry};

use crate::input::{Packaged, read_pem};

#[derive(clap::Args)]
pub struct RegistryConfig {
    /// A YAML or JSON file with registry mirrors, extra CAs and timeouts
    #[arg(long, value_name = "FILE", env = "WINDLASS_REGISTRY_CONFIG")]
    registry_config: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Access {
    /// Reach the registry without TLS
    #[arg(long)]
    pub plain_http: bool,
    #[command(flatten)]
    config: RegistryConfig,
}

#[derive(clap::Args)]
pub struct Verification {
    /// Require a cosign signature by this public key; if it is repeated, any one will do
    #[arg(long, value_name = "FILE")]
    verify_key: Vec<PathBuf>,
}

impl RegistryConfig {
    pub fn read(&self) -> anyhow::Result<Config> {
        let Some(path) = &self.registry_config else { return Ok(Config::default()) };
        let config = serde_json::from_value::<Option<Config>>(documents::read_value(path)?);
        Ok(config.with_context(|| format!("{} is not a registry configuration", path.display()))?.unwrap_or_default())
    }
}

impl Verification {
    pub fn keys(&self) -> anyhow::Result<Vec<String>> {
        let keys = self.verify_key.iter().map(|path| read_pem(path)).collect::<Result<Vec<_>, _>>()?;
        Keys::parse(&keys)?;
        Ok(keys)
    }
}

impl Access {
    /// With a progress bar on a terminal, which goes when the result is dropped.
    pub fn registries(&self, activity: &'static str) -> anyhow::Result<Registries> {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}")?;
        let bar =
            ProgressBar::no_length().with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear);
        Ok(Registries::without_cache(self.config.read()?)?.with_progress(Arc::new(move |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        })))
    }

    pub fn source(&self, image: &str, keys: Vec<String>) -> Source {
        Source { image: image.into(), plain_http: self.plain_http, credentials: Credentials::from_environment(), keys }
    }

    pub async fn pull(&self, image: &str, keys: Vec<String>) -> anyhow::Result<Packaged> {
        let registries = self.registries("Pulling")?;
        let source = self.source(image, keys);
        let resolved = registries.resolve(&source).await?;
        let component = registries.pull(&source, &resolved).await?;
        let manifest = windlass_sandbox::read_manifest(&component).with_context(|| image.to_owned())?;
        Ok(Packaged { component, manifest, origin: Some(resolved) })
    }

    /// A reference must name its registry here, so that a mistyped path is never looked up on Docker Hub.
    pub async fn open(&self, file_or_image: &str, keys: Vec<String>) -> anyhow::Result<Packaged> {
        let path = Path::new(file_or_image);
        if path.exists() || file_or_image.ends_with(".wasm") {
            return Packaged::read(path);
        }
        ensure!(
            names_registry(file_or_image),
            "there is no file {file_or_image}; give a plugin's file, or a reference that starts with its registry"
        );
        self.pull(file_or_image, keys).await
    }
}
