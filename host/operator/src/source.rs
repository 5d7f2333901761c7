//! From a ControllerPlugin to a compiled plugin.

use base64::{Engine, prelude::BASE64_STANDARD};
use windlass_core::{
    crd::controller_plugin::Spec,
    object::{Key, Kind},
};
use windlass_registry::{Credentials, Resolved, Source};
use windlass_sandbox::Plugin;

use crate::{context::Context, reason::Reason, resource::Resource};

impl From<windlass_registry::Error> for Reason {
    fn from(error: windlass_registry::Error) -> Self {
        Self::new(error.reason(), error)
    }
}

fn source(spec: &Spec, credentials: Credentials) -> Source {
    Source { image: spec.image.clone(), plain_http: spec.plain_http, credentials, verify: spec.verify.clone() }
}

/// Whether a digest that was resolved and verified for one spec is valid for the other.
pub(crate) fn same_origin(one: &Spec, other: &Spec) -> bool {
    one.image == other.image && one.verify == other.verify
}

impl Context {
    /// Read for each use, so that a new password needs no restart.
    async fn credentials(&self, spec: &Spec) -> Result<Credentials, Reason> {
        let kind = Kind::new("v1", "Secret", "secrets", true);
        let mut configs = Vec::new();
        for secret in &spec.image_pull_secrets {
            let key = Key::new(&self.namespace, &secret.name);
            let unusable = |why: &str| Reason::new("PullSecretUnusable", format!("the pull Secret {key} {why}"));
            let live =
                self.host.api.get(&kind, &key).await.map_err(|error| unusable(&format!("cannot be read: {error}")))?;
            let data = live
                .ok_or_else(|| unusable("does not exist; create it, or take it out of imagePullSecrets"))?
                .object
                .field("data");
            let config = data[".dockerconfigjson"]
                .as_str()
                .or(data[".dockercfg"].as_str())
                .and_then(|it| BASE64_STANDARD.decode(it).ok());
            configs.push(config.ok_or_else(|| {
                unusable("has no .dockerconfigjson; make it with `kubectl create secret docker-registry`")
            })?);
        }
        Ok(Credentials::from_docker_configs(&configs)?)
    }

    /// Asks the registry, and verifies the signature if the spec asks for one.
    pub(crate) async fn resolve(&self, spec: &Spec) -> Result<Resolved, Reason> {
        Ok(self.registries.resolve(&source(spec, self.credentials(spec).await?)).await?)
    }

    pub(crate) async fn pull(&self, spec: &Spec, resolved: &Resolved) -> Result<Plugin, Reason> {
        self.compile(self.registries.pull(&source(spec, self.credentials(spec).await?), resolved).await?).await
    }

    /// A revision that was verified under `spec`, from the cache if the registry or the credentials fail.
    pub(crate) async fn recall(&self, digest: &str, spec: &Spec, resource: &Resource) -> Result<Plugin, Reason> {
        let mut credentials = self.credentials(spec).await;
        if let (Err(_), Ok(current)) = (&credentials, &resource.spec) {
            credentials = self.credentials(current).await;
        }
        self.compile(self.registries.recall(&source(spec, credentials.unwrap_or_default()), digest).await?).await
    }

    async fn compile(&self, component: Vec<u8>) -> Result<Plugin, Reason> {
        self.sandbox.load(component).await.map_err(|error| Reason::new("InvalidPlugin", error))
    }
}
