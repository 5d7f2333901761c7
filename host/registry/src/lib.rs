//! Plugins as OCI artifacts: push, pull, verify and store.

mod artifact;
mod challenge;
mod config;
mod credentials;
mod crypto;
mod docker_config;
mod error;
mod keyless;
mod manifest_cache;
mod push;
mod reference;
mod search;
mod session;
mod signature;
mod store;
mod tls;
mod trust;

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use windlass_core::{crd::verify::Verify, plugin::manifest::Manifest};

pub use self::{
    artifact::digest_when_pushed,
    config::Config,
    credentials::Credentials,
    error::Error,
    reference::{is_reference, names_registry},
    session::Progress,
    trust::Trust,
};
use self::{
    artifact::{Artifact, Descriptor},
    session::{Client, Session},
    signature::Signature,
    store::Store,
};

const USER_AGENT: &str = concat!("windlass/", env!("CARGO_PKG_VERSION"));
/// For a command. The host tries again by itself, with a longer backoff.
const RETRIES: u32 = 3;

/// Every registry, and the cache of what was pulled. It holds no credentials.
#[derive(Clone)]
pub struct Registries {
    client: Arc<Client>,
    store: Option<Arc<Store>>,
    progress: Progress,
}

/// Where a plugin comes from, and on what terms.
#[derive(Clone)]
pub struct Source {
    pub image: String,
    /// For the image's own registry. A mirror has TLS unless the configuration says otherwise.
    pub plain_http: bool,
    pub credentials: Credentials,
    /// Whose signature the plugin must have, if anybody's.
    pub verify: Option<Verify>,
}

/// One plugin, as its registry showed it to a source.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// After mirrors, as `registry/repository@digest`.
    pub reference: String,
    /// Of the OCI manifest.
    pub digest: String,
    manifest: Vec<u8>,
    layer: Descriptor,
    signature: Option<Signature>,
}

impl Registries {
    /// Plugins are kept in the folder `artifacts` of `cache_dir`. Only pinned ones and the newest can take it beyond
    /// `cache_bytes`.
    pub fn new(config: Config, cache_dir: PathBuf, cache_bytes: u64) -> Result<Self, Error> {
        let store = Store::open(cache_dir.join("artifacts"), cache_bytes)?;
        Ok(Self { store: Some(Arc::new(store)), ..Self::with_retries(config, 0)? })
    }

    /// For a command.
    pub fn without_cache(config: Config) -> Result<Self, Error> {
        Self::with_retries(config, RETRIES)
    }

    fn with_retries(config: Config, retries: u32) -> Result<Self, Error> {
        config.check()?;
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(config.certificates()?))
            .user_agent(USER_AGENT)
            .referer(false)
            .connect_timeout(config.timeout)
            // An idle connection keeps a read buffer of up to 400 kB.
            .pool_max_idle_per_host(1)
            .pool_idle_timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| Error::Config(error.to_string()))?;
        let client = Arc::new(Client { config, http, manifests: Default::default(), retries });
        Ok(Self { client, store: None, progress: Arc::new(|_, _| {}) })
    }

    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Always asks the registry, with the source's credentials, and verifies the signature if the source asks for one.
    pub async fn resolve(&self, source: &Source) -> Result<Resolved, Error> {
        self.resolve_at(source, None).await
    }

    async fn resolve_at(&self, source: &Source, digest: Option<&str>) -> Result<Resolved, Error> {
        let trust = source.verify.as_ref().map(Trust::parse).transpose()?;
        let mut session = self.session(source)?;
        if let Some(digest) = digest {
            session.image = session.image.clone_with_digest(digest.into());
        }
        let image = session.image.clone();
        let name = image.digest().or(image.tag()).unwrap_or("latest");
        let manifest = session.manifest(name).await?.ok_or_else(|| Error::NotFound(image.whole()))?;
        let layer = artifact::component_layer(&image.whole(), &manifest)?;
        let digest = artifact::digest_of(&manifest);
        let signature = match &trust {
            Some(trust) => Some(search::find(&mut session, trust, &digest).await?),
            None => None,
        };
        let reference = format!("{}@{digest}", session.repository());
        let resolved = Resolved { reference, digest, manifest, layer, signature };
        // The signer may be new to a plugin that is cached already.
        self.keep_signature(&resolved).await;
        Ok(resolved)
    }

    /// The component that was resolved, wherever its tag points by now. It comes from the cache if it is intact there
    /// and came from the same repository.
    pub async fn pull(&self, source: &Source, resolved: &Resolved) -> Result<Vec<u8>, Error> {
        let mut session = self.session(source)?;
        let digest = resolved.digest.clone();
        let repository = session.repository();
        if let Some(cached) = self.on_disk(move |store| store.component(&digest, Some(&repository))).await.flatten() {
            return Ok(cached);
        }
        let component = Arc::new(session.blob(&resolved.layer, Some(&self.progress)).await?);
        let repository = session.repository();
        let manifest = resolved.manifest.clone();
        let copy = component.clone();
        self.on_disk(move |store| store.put(&repository, &manifest, &copy)).await;
        self.keep_signature(resolved).await;
        Ok(Arc::unwrap_or_clone(component))
    }

    /// A revision that ran before a restart: from the cache with no request if it is intact and a stored signature
    /// still satisfies the source, else from the source's repository by digest. The cache answers without the registry's
    /// consent, so `digest` must come from the host's own record and never from a user.
    pub async fn recall(&self, source: &Source, digest: &str) -> Result<Vec<u8>, Error> {
        if artifact::digest_hex(digest).is_none() {
            return Err(Error::Reference { image: digest.into(), cause: "it is not a sha256 digest".into() });
        }
        let trust = source.verify.as_ref().map(Trust::parse).transpose()?;
        let wanted = digest.to_owned();
        let cached = self.on_disk(move |store| {
            let is_signed = |trust: Trust| store.signatures(&wanted).iter().any(|it| trust.verify(it, &wanted).is_ok());
            let trusted = trust.is_none_or(is_signed);
            trusted.then(|| store.component(&wanted, None)).flatten()
        });
        match cached.await.flatten() {
            Some(component) => Ok(component),
            None => self.pull(source, &self.resolve_at(source, Some(digest)).await?).await,
        }
    }

    /// Replaces the digests that are never evicted. Only a pull evicts, so call it before the first.
    pub fn pin(&self, digests: HashSet<String>) {
        if let Some(store) = &self.store {
            store.pin(digests);
        }
    }

    /// Gives the reference by digest. `plugin` is the manifest inside `component`.
    pub async fn push(&self, target: &Source, component: Vec<u8>, plugin: &Manifest) -> Result<String, Error> {
        let refuse = |cause: &str| Error::Reference { image: target.image.clone(), cause: cause.into() };
        let artifact = Artifact::new(&component, plugin).map_err(|error| Error::NotAPlugin {
            image: "the file".into(),
            what: format!("malformed Wasm ({error})"),
        })?;
        let mut session = self.session(target)?;
        if session.image.digest().is_some() {
            return Err(refuse("a push takes a tag, not a digest"));
        }
        if self.client.config.locate(&target.image)?.1 {
            return Err(refuse("it is mirrored, and a push never goes to a mirror"));
        }
        let digest = artifact::digest_of(&artifact.manifest);
        push::push(&mut session, artifact, component, &self.progress).await?;
        Ok(format!("{}@{digest}", session.repository()))
    }

    fn session(&self, source: &Source) -> Result<Session<'_>, Error> {
        let config = &self.client.config;
        let (image, mirrored) = config.locate(&source.image)?;
        let is_listed = config.plain_http.iter().any(|host| host.eq_ignore_ascii_case(image.registry()));
        Session::new(&self.client, image, is_listed || (source.plain_http && !mirrored), source.credentials.clone())
    }

    async fn keep_signature(&self, resolved: &Resolved) {
        if let Some(signature) = resolved.signature.clone() {
            let digest = resolved.digest.clone();
            self.on_disk(move |store| store.add_signature(&digest, &signature)).await;
        }
    }

    /// None if there is no cache.
    async fn on_disk<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> T + Send + 'static) -> Option<T> {
        let store = self.store.clone()?;
        tokio::task::spawn_blocking(move || work(&store)).await.ok()
    }
}
