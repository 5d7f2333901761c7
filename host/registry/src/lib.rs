//! Plugins as OCI artifacts: push, pull, verify and store.

mod artifact;
mod config;
mod credentials;
mod error;
mod push;
mod reference;
mod search;
mod session;
mod signature;
mod store;

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use oci_client::manifest::OciDescriptor;
use rustls::pki_types::CertificateDer;

pub use self::{
    artifact::digest_when_pushed,
    config::Config,
    credentials::Credentials,
    error::Error,
    reference::{is_reference, names_registry},
    signature::Keys,
};
use self::{session::Session, signature::Signature, store::Store};

const USER_AGENT: &str = concat!("windlass/", env!("CARGO_PKG_VERSION"));

/// Called with the bytes of a plugin that have been transferred, and its size.
pub type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// Every registry, and the cache of what was pulled. It holds no credentials.
#[derive(Clone)]
pub struct Registries {
    shared: Arc<Shared>,
    store: Option<Arc<Store>>,
    progress: Progress,
}

struct Shared {
    config: Config,
    certificates: Vec<CertificateDer<'static>>,
    http: reqwest::Client,
}

/// Where a plugin comes from, and on what terms.
#[derive(Clone)]
pub struct Source {
    pub image: String,
    /// For the image's own registry. A mirror has TLS unless the configuration says otherwise.
    pub plain_http: bool,
    pub credentials: Credentials,
    /// PEM public keys. If there are any, one of them must have signed the plugin.
    pub keys: Vec<String>,
}

/// One plugin, as its registry showed it to a source.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// After mirrors, as `registry/repository@digest`.
    pub reference: String,
    /// Of the OCI manifest.
    pub digest: String,
    manifest: Vec<u8>,
    layer: OciDescriptor,
    signature: Option<Signature>,
}

impl Registries {
    /// Plugins are kept in the folder `artifacts` of `cache_dir`. Only pinned ones and the newest can take it beyond
    /// `cache_bytes`.
    pub fn new(config: Config, cache_dir: PathBuf, cache_bytes: u64) -> Result<Self, Error> {
        let store = Store::open(cache_dir.join("artifacts"), cache_bytes)?;
        Ok(Self { store: Some(Arc::new(store)), ..Self::without_cache(config)? })
    }

    pub fn without_cache(config: Config) -> Result<Self, Error> {
        config.check()?;
        let certificates = config.certificates()?;
        // Fails only if a provider is installed already.
        #[allow(deprecated, reason = "ring is the one TLS provider of this workspace")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let extra = || certificates.iter().flat_map(|der| reqwest::Certificate::from_der(der));
        let builder = || {
            let builder = reqwest::Client::builder().user_agent(USER_AGENT).referer(false);
            // An idle connection keeps a read buffer of up to 400 kB.
            let builder = builder.pool_max_idle_per_host(1).pool_idle_timeout(Duration::from_secs(10));
            builder.connect_timeout(config.timeout).read_timeout(config.timeout)
        };
        // The first fails on a system with no CA certificates, where the extra ones and plain HTTP must still work.
        let http = builder().tls_certs_merge(extra()).build().or_else(|_| builder().tls_certs_only(extra()).build());
        let http = http.map_err(|error| Error::Config(error.to_string()))?;
        Ok(Self { shared: Arc::new(Shared { config, certificates, http }), store: None, progress: Arc::new(|_, _| {}) })
    }

    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Always asks the registry, with the source's credentials, and verifies the signature if the source has keys.
    pub async fn resolve(&self, source: &Source) -> Result<Resolved, Error> {
        self.resolve_at(source, None).await
    }

    async fn resolve_at(&self, source: &Source, digest: Option<&str>) -> Result<Resolved, Error> {
        let keys = Keys::parse(&source.keys)?;
        let mut session = self.session(source).await?;
        if let Some(digest) = digest {
            session.image = session.image.clone_with_digest(digest.into());
        }
        let image = session.image.clone();
        let name = image.digest().or(image.tag()).unwrap_or("latest");
        let manifest = session.manifest(name).await?.ok_or_else(|| Error::NotFound(image.whole()))?;
        let layer = artifact::component_layer(&image.whole(), &manifest)?;
        let digest = artifact::digest_of(&manifest);
        let signature = if keys.is_empty() { None } else { Some(search::find(&mut session, &keys, &digest).await?) };
        let reference = format!("{}@{digest}", session.repository());
        let resolved = Resolved { reference, digest, manifest, layer, signature };
        // Keys may be new to a plugin that is cached already.
        self.keep_signature(&resolved).await;
        Ok(resolved)
    }

    /// The component that was resolved, wherever its tag points by now. It comes from the cache if it is intact there
    /// and came from the same repository.
    pub async fn pull(&self, source: &Source, resolved: &Resolved) -> Result<Vec<u8>, Error> {
        let mut session = self.session(source).await?;
        let (digest, repository) = (resolved.digest.clone(), session.repository());
        if let Some(cached) = self.on_disk(move |store| store.component(&digest, Some(&repository))).await.flatten() {
            return Ok(cached);
        }
        let component = Arc::new(session.blob(&resolved.layer, Some(&self.progress)).await?);
        let (repository, manifest, copy) = (session.repository(), resolved.manifest.clone(), component.clone());
        self.on_disk(move |store| store.put(&repository, &manifest, &copy)).await;
        self.keep_signature(resolved).await;
        Ok(Arc::unwrap_or_clone(component))
    }

    /// A revision that ran before a restart: from the cache with no request if it is intact and a stored signature
    /// still satisfies the keys, else from the source's repository by digest. The cache answers without the registry's
    /// consent, so `digest` must come from the host's own record and never from a user.
    pub async fn recall(&self, source: &Source, digest: &str) -> Result<Vec<u8>, Error> {
        if artifact::digest_hex(digest).is_none() {
            return Err(Error::Reference { image: digest.into(), cause: "it is not a sha256 digest".into() });
        }
        let (keys, wanted) = (Keys::parse(&source.keys)?, digest.to_owned());
        let cached = self.on_disk(move |store| {
            let trusted = keys.is_empty() || store.signatures(&wanted).iter().any(|each| keys.verify(each, &wanted));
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

    async fn session(&self, source: &Source) -> Result<Session<'_>, Error> {
        let Shared { config, http, .. } = &*self.shared;
        let (image, mirrored) = config.locate(&source.image)?;
        let is_listed = config.plain_http.iter().any(|host| host.eq_ignore_ascii_case(image.registry()));
        let logins = source.credentials.logins(&image).await?;
        Session::new(http, config, image, is_listed || (source.plain_http && !mirrored), logins)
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
