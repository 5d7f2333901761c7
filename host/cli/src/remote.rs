//! What the commands that reach a registry share.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use windlass_authoring::documents;
use windlass_core::crd::verify::{Identity, Verify};
use windlass_registry::{Config, Credentials, Registries, Source, Trust, names_registry};

use crate::input::{Packaged, read_pem, read_trusted_root};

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
#[command(group(clap::ArgGroup::new("identity").multiple(true).requires("certificate_oidc_issuer")))]
pub struct Verification {
    /// Require a cosign signature by this public key; of several keys and identities, any one will do
    #[arg(long, value_name = "FILE")]
    verify_key: Vec<PathBuf>,
    /// Require a keyless cosign signature by this email address or URI
    #[arg(long, value_name = "SUBJECT", group = "identity")]
    certificate_identity: Vec<String>,
    /// The same, by a regular expression that must match the whole subject
    #[arg(long, value_name = "REGEXP", group = "identity")]
    certificate_identity_regexp: Vec<String>,
    /// The OIDC issuer of those identities, such as https://token.actions.githubusercontent.com
    #[arg(long, value_name = "URL", requires = "identity")]
    certificate_oidc_issuer: Option<String>,
    /// The Sigstore trusted_root.json that vouches for them [default: the public instance's, which is built in]
    #[arg(long, value_name = "FILE", requires = "identity")]
    trusted_root: Option<PathBuf>,
}

impl RegistryConfig {
    pub fn read(&self) -> anyhow::Result<Config> {
        let Some(path) = &self.registry_config else { return Ok(Config::default()) };
        let config = serde_json::from_value::<Option<Config>>(documents::read_value(path)?);
        Ok(config.with_context(|| format!("{} is not a registry configuration", path.display()))?.unwrap_or_default())
    }
}

impl Verification {
    /// None if no option asks for a signature.
    pub fn read(&self) -> anyhow::Result<Option<Verify>> {
        let identity = |subject: Option<&String>, pattern: Option<&String>| Identity {
            issuer: self.certificate_oidc_issuer.clone().unwrap_or_default(),
            subject: subject.cloned(),
            subject_reg_exp: pattern.cloned(),
        };
        let exact = self.certificate_identity.iter().map(|subject| identity(Some(subject), None));
        let patterns = self.certificate_identity_regexp.iter().map(|pattern| identity(None, Some(pattern)));
        let verify = Verify {
            keys: self.verify_key.iter().map(|path| read_pem(path)).collect::<Result<_, _>>()?,
            identities: exact.chain(patterns).collect(),
            trusted_root: self.trusted_root.as_deref().map(read_trusted_root).transpose()?,
        };
        if verify == Verify::default() {
            return Ok(None);
        }
        Trust::parse(&verify)?;
        Ok(Some(verify))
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

    pub fn source(&self, image: &str, verify: Option<Verify>) -> Source {
        Source {
            image: image.into(),
            plain_http: self.plain_http,
            credentials: Credentials::from_environment(),
            verify,
        }
    }

    pub async fn pull(&self, image: &str, verify: Option<Verify>) -> anyhow::Result<Packaged> {
        let registries = self.registries("Pulling")?;
        let source = self.source(image, verify);
        let resolved = registries.resolve(&source).await?;
        let component = registries.pull(&source, &resolved).await?;
        let manifest = windlass_sandbox::read_manifest(&component).with_context(|| image.to_owned())?;
        Ok(Packaged { component, manifest, origin: Some(resolved) })
    }

    /// A reference must name its registry here, so that a mistyped path is never looked up on Docker Hub.
    pub async fn open(&self, file_or_image: &str, verify: Option<Verify>) -> anyhow::Result<Packaged> {
        let path = Path::new(file_or_image);
        if path.exists() || file_or_image.ends_with(".wasm") {
            return Packaged::read(path);
        }
        ensure!(
            names_registry(file_or_image),
            "there is no file {file_or_image}; give a plugin's file, or a reference that starts with its registry"
        );
        self.pull(file_or_image, verify).await
    }
}
