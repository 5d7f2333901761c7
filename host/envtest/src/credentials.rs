//! Certificates, tokens and kubeconfigs.

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::json;

use crate::error::Error;

/// The user of the control plane's own kubeconfig.
pub const ADMINISTRATOR: &str = "admin";
pub(crate) const CONTROLLER_MANAGER: &str = "controller-manager";

/// Someone whom the API server knows by a bearer token.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub token: String,
    groups: Vec<String>,
}

impl User {
    /// A user with a random token and only the rights that RBAC bindings give.
    pub fn new(name: &str, groups: &[&str]) -> Result<Self, Error> {
        if let Some(bad) = groups.iter().chain([&name]).find(|text| text.contains(['"', ',', '\n'])) {
            return Err(Error::Credentials(format!("{bad:?} may not hold a quote, comma or line break")));
        }
        let mut random = [0; 24];
        SystemRandom::new().fill(&mut random).map_err(|_| Error::Credentials("there is no randomness".into()))?;
        Ok(Self { name: name.into(), token: hex::encode(random), groups: groups.iter().map(|&g| g.into()).collect() })
    }

    /// A user who may do anything.
    pub fn administrator(name: &str) -> Result<Self, Error> {
        Self::new(name, &["system:masters"])
    }

    pub(crate) fn token_file_line(&self) -> String {
        let groups = if self.groups.is_empty() { String::new() } else { format!(",\"{}\"", self.groups.join(",")) };
        format!("{},{name},{name}{groups}\n", self.token, name = self.name)
    }
}

/// A certificate for `localhost` and `127.0.0.1` with its key and a CA of its own, all as PEM.
#[derive(Clone, Debug)]
pub struct ServerCertificate {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

impl ServerCertificate {
    pub fn new() -> Result<Self, Error> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "windlass-local-ca");
        let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;
        let names = ["localhost", "127.0.0.1", "kubernetes.default.svc"].map(String::from);
        let key = new_key()?;
        let certificate = CertificateParams::new(names)?.signed_by(&key, &authority)?;
        Ok(Self { ca: authority.pem(), certificate: certificate.pem(), key: key.serialize_pem() })
    }
}

/// The text of a kubeconfig for one server and token.
pub fn kubeconfig(server: &str, ca: &str, token: &str) -> String {
    let cluster = json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca)});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "windlass-local",
        "clusters": [{"name": "windlass-local", "cluster": cluster}],
        "users": [{"name": "windlass-local", "user": {"token": token}}],
        "contexts": [{"name": "windlass-local", "context": {"cluster": "windlass-local", "user": "windlass-local"}}],
    });
    format!("{config:#}\n")
}

/// On P-256, whose handshakes take a fraction of the time of the default P-384.
pub(crate) fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
