//! Publishing a plugin.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use oci_client::{
    Client,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol},
    errors::OciDistributionError,
    manifest::OCI_IMAGE_MEDIA_TYPE,
};
use reqwest::header::HeaderValue;
use windlass_core::{
    plugin::{limits::KIB, manifest::Manifest},
    text::cut,
};

use crate::{
    Error, Registries, Source, USER_AGENT,
    artifact::{Artifact, digest_of},
    session::Session,
};

const CHUNK_BYTES: usize = 64 * KIB;

impl Registries {
    /// Gives the reference by digest. `plugin` is the manifest inside `component`.
    pub async fn push(&self, target: &Source, component: Vec<u8>, plugin: &Manifest) -> Result<String, Error> {
        let refuse = |cause: &str| Error::Reference { image: target.image.clone(), cause: cause.into() };
        let artifact = Artifact::new(&component, plugin).map_err(|error| Error::NotAPlugin {
            image: "the file".into(),
            what: format!("malformed Wasm ({error})"),
        })?;
        let mut session = self.session(target).await?;
        if session.image.digest().is_some() {
            return Err(refuse("a push takes a tag, not a digest"));
        }
        if self.shared.config.locate(&target.image)?.1 {
            return Err(refuse("it is mirrored, and a push never goes to a mirror"));
        }
        session.log_in_to_push().await?;
        let (client, image) = (self.push_client(&session)?, &session.image);
        let (short, long) = (self.shared.config.timeout, self.shared.config.transfer_timeout);
        client.store_auth_if_needed(image.resolve_registry(), &session.auth).await;

        if !within(short, &session, client.blob_exists(image, &artifact.layer_digest)).await? {
            let (component, progress) = (Bytes::from(component), self.progress.clone());
            let size = component.len();
            let chunks = stream::iter((0..size).step_by(CHUNK_BYTES)).map(move |start| {
                let end = size.min(start + CHUNK_BYTES);
                progress(end as u64, size as u64);
                Ok(component.slice(start..end))
            });
            within(long, &session, client.push_blob_stream(image, chunks, &artifact.layer_digest, Some(size as u64)))
                .await?;
        }
        let (config_digest, size) = (digest_of(&artifact.config), artifact.config.len() as u64);
        let config = stream::iter([Ok(Bytes::from(artifact.config))]);
        within(short, &session, client.push_blob_stream(image, config, &config_digest, Some(size))).await?;
        let digest = digest_of(&artifact.manifest);
        let kind = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
        within(short, &session, client.push_manifest_raw(image, artifact.manifest, kind)).await?;
        Ok(format!("{}@{digest}", session.repository()))
    }

    /// A new one each time, because it keeps the first credential that it sees.
    fn push_client(&self, session: &Session<'_>) -> Result<Client, Error> {
        // oci-client panics where this fails.
        reqwest::Client::builder().build().map_err(|_| {
            Error::Config("this system has no CA certificates; install them, or name a file in SSL_CERT_FILE".into())
        })?;
        let certificate = |der: &[u8]| Certificate { encoding: CertificateEncoding::Der, data: der.to_vec() };
        let config = ClientConfig {
            protocol: if session.plain_http { ClientProtocol::Http } else { ClientProtocol::Https },
            extra_root_certificates: self.shared.certificates.iter().map(|der| certificate(der)).collect(),
            // Not every registry takes an upload in chunks.
            use_monolithic_push: true,
            connect_timeout: Some(self.shared.config.timeout),
            user_agent: USER_AGENT,
            ..ClientConfig::default()
        };
        Client::try_from(config).map_err(|error| Error::Config(error.to_string()))
    }
}

async fn within<T>(
    deadline: Duration,
    session: &Session<'_>,
    request: impl Future<Output = Result<T, OciDistributionError>>,
) -> Result<T, Error> {
    let answer = tokio::time::timeout(deadline, request).await.map_err(|_| session.timeout())?;
    answer.map_err(|error| match error {
        OciDistributionError::RequestError(error) => match error.status() {
            Some(status) => session.refusal(status.as_u16()),
            None => session.failure(&error),
        },
        // Only a person sees this, and it says why: an immutable tag, a quota, a repository that must be made first.
        OciDistributionError::ServerError { code: code @ (400 | 402 | 404..=407 | 409..=428), message, .. } => {
            session.protocol(&format!("HTTP {code} {:?}", cut(message.trim(), 500)))
        }
        OciDistributionError::ServerError { code, .. } => session.refusal(code),
        other => session.protocol(&cut(&other.to_string(), 500)),
    })
}
