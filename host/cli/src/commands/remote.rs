//! What the commands that reach a registry share.

use std::{
    fs::File,
    io::{ErrorKind, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use windlass_authoring::documents;
use windlass_core::{limits::COMPONENT_BYTES, manifest::Manifest};
use windlass_registry::{Config, Credentials, Keys, Registries, Resolved, Source, names_registry};

#[derive(clap::Args)]
pub struct Access {
    /// Reach the registry without TLS.
    #[arg(long)]
    pub plain_http: bool,
    /// Mirrors, extra CAs and timeouts, as for `serve`.
    #[arg(long, value_name = "FILE", env = "WINDLASS_REGISTRY_CONFIG")]
    registry_config: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Verification {
    /// Require a cosign signature by this public key. If it is repeated, any one will do.
    #[arg(long, value_name = "FILE")]
    verify_key: Vec<PathBuf>,
}

pub struct Plugin {
    pub component: Vec<u8>,
    pub manifest: Manifest,
    /// None for a file.
    pub origin: Option<Resolved>,
}

impl Verification {
    pub fn keys(&self) -> anyhow::Result<Vec<String>> {
        let read = |path: &PathBuf| anyhow::Ok(String::from_utf8_lossy(&read_file(path)?).into_owned());
        let keys = self.verify_key.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        Keys::parse(&keys)?;
        // The text ends up in a ControllerPlugin, which many can read.
        ensure!(
            !keys.iter().any(|key| key.contains("PRIVATE KEY")),
            "a --verify-key file holds a private key; remove it"
        );
        Ok(keys)
    }
}

impl Access {
    /// With a progress bar on a terminal, which goes when the result is dropped.
    pub fn registries(&self, activity: &'static str) -> anyhow::Result<Registries> {
        let config = match &self.registry_config {
            Some(path) => serde_json::from_value::<Option<Config>>(documents::read_value(path)?)
                .with_context(|| format!("{} is not a registry configuration", path.display()))?,
            None => None,
        };
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}")?;
        let bar =
            ProgressBar::no_length().with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear);
        Ok(Registries::without_cache(config.unwrap_or_default())?.with_progress(Arc::new(move |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        })))
    }

    pub fn source(&self, image: &str, keys: Vec<String>) -> Source {
        Source { image: image.into(), plain_http: self.plain_http, credentials: Credentials::from_environment(), keys }
    }

    pub fn pull(&self, image: &str, keys: Vec<String>) -> anyhow::Result<Plugin> {
        let (registries, source) = (self.registries("Pulling")?, self.source(image, keys));
        super::block_on(async {
            let resolved = registries.resolve(&source).await?;
            let component = registries.pull(&source, &resolved).await?;
            let manifest = windlass_sandbox::read_manifest(&component).with_context(|| image.to_owned())?;
            Ok(Plugin { component, manifest, origin: Some(resolved) })
        })
    }

    /// A reference must name its registry here, so that a mistyped path is never looked up on Docker Hub.
    pub fn open(&self, file_or_image: &str, keys: Vec<String>) -> anyhow::Result<Plugin> {
        let path = Path::new(file_or_image);
        if path.exists() || file_or_image.ends_with(".wasm") {
            return Plugin::read(path);
        }
        ensure!(
            names_registry(file_or_image),
            "there is no file {file_or_image}; give a plugin's file, or a reference that starts with its registry"
        );
        self.pull(file_or_image, keys)
    }
}

impl Plugin {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let component = read_file(path)?;
        let manifest = windlass_sandbox::read_manifest(&component).with_context(|| path.display().to_string())?;
        Ok(Self { component, manifest, origin: None })
    }
}

fn read_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(COMPONENT_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= COMPONENT_BYTES, "{} is larger than the limit of {COMPONENT_BYTES} bytes", path.display());
    Ok(bytes)
}

/// A reader that stops early, as `head` does, is no error.
pub fn print(output: impl AsRef<[u8]>) -> anyhow::Result<()> {
    match std::io::stdout().write_all(output.as_ref()).and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}
