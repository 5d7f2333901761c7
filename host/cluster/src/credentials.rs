//! Turns a kubeconfig's user into an `Authorization` header and TLS settings.
//!
//! kube runs credential plugins and adds the header. Token files and client certificates are read here, because kube
//! keeps a file's final newline, and lets rustls parse the certificate, which refuses X.509 version 1.

use std::{fs, path::Path, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;
use kube::{
    Config,
    client::{AuthError, ConfigExt, RustlsTlsError, middleware::AuthLayer},
    config::AuthInfo,
};
use rustls::{
    ClientConfig, InconsistentKeys,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;
use windlass_core::object::quick_hash;

const USABLE_KEYS: &str = "the TLS library takes only RSA (2048 to 4096 bits), P-256, P-384 and Ed25519 keys";

pub(crate) struct Credentials {
    pub authorization: Option<AuthLayer>,
    pub tls: ClientConfig,
}

impl Credentials {
    /// Blocks while a credential plugin runs.
    pub fn load(config: &Config) -> Result<Self, String> {
        let mut config = config.clone();
        read_token(&mut config.auth_info)?;
        let identity = take_identity(&mut config.auth_info)?;
        if identity.is_some() {
            config.auth_info.exec = None;
        }
        let authorization = config.auth_layer().map_err(|error| describe(error, &config.auth_info))?;
        if authorization.is_some() {
            // Otherwise kube runs the plugin a second time, to see whether it gives a certificate.
            config.auth_info = AuthInfo::default();
        }
        let mut tls = config.rustls_client_config().map_err(|error| describe(error, &config.auth_info))?;
        if let Some(identity) = identity {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.certify(&tls)?));
        }
        Ok(Self { authorization, tls })
    }
}

/// A hash of the files that hold credentials, by which their rotation is noticed. None if one cannot be read, in which
/// case the credentials in hand are the best there are.
pub(crate) fn hash_of_files(config: &Config) -> Option<u64> {
    let user = &config.auth_info;
    let files = [&user.token_file, &user.client_certificate, &user.client_key].into_iter().flatten().map(Path::new);
    files.map(|file| fs::read(file).ok()).collect::<Option<Vec<_>>>().map(quick_hash)
}

/// As in client-go, `tokenFile` goes before `token` if it can be read.
fn read_token(user: &mut AuthInfo) -> Result<(), String> {
    let inline = user.token.take().map(|token| token.expose_secret().to_owned());
    let token = match user.token_file.take() {
        Some(file) => fs::read_to_string(&file)
            .or_else(|error| inline.ok_or_else(|| format!("cannot read the tokenFile {file}: {error}")))?,
        None => inline.unwrap_or_default(),
    };
    let token = token.trim();
    if HeaderValue::from_str(token).is_err() {
        return Err("the token holds a line break or a control character; put it on one line".into());
    }
    if !token.is_empty() {
        user.token = Some(token.into());
    }
    Ok(())
}

/// A client certificate and its key, as PEM.
struct Identity {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

fn take_identity(user: &mut AuthInfo) -> Result<Option<Identity>, String> {
    let key_data = user.client_key_data.take().map(|key| key.expose_secret().to_owned());
    let certificate =
        data_or_file("client-certificate", user.client_certificate_data.take(), user.client_certificate.take())?;
    match (certificate, data_or_file("client-key", key_data, user.client_key.take())?) {
        (Some(certificate), Some(key)) => Ok(Some(Identity { certificate, key })),
        (Some(_), None) => Err("the user has a client-certificate and no client-key; add the key".into()),
        (None, _) => Ok(None),
    }
}

fn data_or_file(field: &str, data: Option<String>, file: Option<String>) -> Result<Option<Vec<u8>>, String> {
    match (data, file) {
        (Some(data), _) => BASE64_STANDARD.decode(data).map(Some).map_err(|_| format!("{field}-data is not base64")),
        (None, Some(file)) => {
            fs::read(&file).map(Some).map_err(|error| format!("cannot read the {field} {file}: {error}"))
        }
        (None, None) => Ok(None),
    }
}

impl Identity {
    fn certify(&self, tls: &ClientConfig) -> Result<CertifiedKey, String> {
        let chain =
            CertificateDer::pem_slice_iter(&self.certificate).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        if chain.is_empty() {
            return Err("the client-certificate holds no PEM certificate".into());
        }
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|_| "the client-key holds no PEM private key; if it is encrypted, decrypt it")?;
        let key = tls.crypto_provider().key_provider.load_private_key(key).map_err(|_| {
            format!("the client-key cannot be used: {USABLE_KEYS}, and not P-521; get a certificate for such a key, or use a token")
        })?;
        let certified = CertifiedKey::new(chain, key);
        // Any other error says only that rustls cannot parse the certificate, which is for the server to judge.
        if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err("the client-key does not belong to the client-certificate".into());
        }
        Ok(certified)
    }
}

fn describe(error: kube::Error, user: &AuthInfo) -> String {
    let exec = user.exec.clone().unwrap_or_default();
    let plugin = format!("the credential plugin {}", exec.command.unwrap_or_default());
    match error {
        kube::Error::Auth(AuthError::AuthExecStart(error)) => {
            format!("cannot run {plugin}: {error}. {}", exec.install_hint.as_deref().unwrap_or("Install it").trim())
        }
        kube::Error::Auth(error) => describe_auth(&error),
        kube::Error::RustlsTls(RustlsTlsError::InvalidPrivateKey(error)) => format!(
            "the certificate from {plugin} cannot be used ({error}): {USABLE_KEYS}, and from a plugin only X.509 version \
             3; have it issue such a certificate, or a token"
        ),
        error => error.to_string(),
    }
}

/// kube's own messages quote what a credential plugin printed, which may be a token.
pub(crate) fn describe_auth(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { cmd, out } => {
            let said = String::from_utf8_lossy(&out.stderr);
            format!("the credential plugin {cmd} ended with {}. {}", out.status, said.trim()).trim_end().to_owned()
        }
        AuthError::AuthExecParse(_) => "the credential plugin did not print an ExecCredential".into(),
        error => error.to_string(),
    }
}
