//! Why a plugin could not be fetched or published.

/// Each message names the cause and the remedy. It holds no credential, and nothing that varies between two failures
/// of the same kind, because it ends up in a status that is written only when it changes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the registry configuration is not usable: {0}")]
    Config(String),
    #[error("the cache directory {path} is not usable: {cause}; make it writable or choose another with --cache-dir")]
    Cache { path: String, cause: String },
    #[error("{image:?} is not a usable reference: {cause}; write it as registry.example.com/team/plugin:1.0")]
    Reference { image: String, cause: String },
    #[error("the registry credentials are not usable: {0}")]
    Credentials(String),
    #[error("verification key {0} is not a PEM public key for P-256, P-384 or RSA; use the text of cosign.pub")]
    Key(usize),
    #[error("verification identity {number} is not usable: {cause}")]
    Identity { number: usize, cause: String },
    #[error("the trusted root is not usable: {0}; use the text of a Sigstore instance's trusted_root.json")]
    TrustedRoot(String),
    #[error("{0}")]
    Verify(&'static str),
    #[error("registry {registry} is unreachable: {cause}; check that it is up and that its address is right")]
    Unreachable { registry: String, cause: String },
    #[error(
        "no TLS connection to registry {registry}: {cause}; add its CA to the registry configuration or, if it has no \
         TLS, set plainHTTP (--plain-http)"
    )]
    Tls { registry: String, cause: String },
    #[error("registry {registry} timed out after {after}; check that it is healthy, or raise the timeout")]
    Timeout { registry: String, after: String },
    #[error("registry {registry} is unavailable: it answered {answer}; check that it is healthy")]
    Unavailable { registry: String, answer: String },
    #[error(
        "registry {registry} gave an unexpected answer: {answer}; check that it is an OCI registry that allows this"
    )]
    Protocol { registry: String, answer: String },
    #[error(
        "access to {0} is denied, and there are no credentials for it; check the name, and add a pull Secret (or run \
         `docker login`)"
    )]
    NoCredentials(String),
    #[error("access to {0} is denied with the given credentials; check the name, and renew the pull Secret or login")]
    Denied(String),
    #[error("{0} was not found in the registry; check the name and the tag, or push it")]
    NotFound(String),
    #[error("{image} is {what}, not a plugin; publish the plugin's .wasm file with `windlass push`")]
    NotAPlugin { image: String, what: String },
    #[error("{what} is larger than the limit of {limit} bytes; check that it is a plugin, and make it smaller")]
    TooLarge { what: String, limit: usize },
    #[error("{0} is truncated or corrupt: it does not match its digest and size; push it again")]
    Corrupt(String),
    #[error("{0} has no signature; sign it with `cosign sign`, and copy signatures to mirrors too")]
    Unsigned(String),
    #[error(
        "no signature of {image} verifies with the given keys and identities ({found}); have one of them sign it, or \
         add its signer if you trust them"
    )]
    BadSignature { image: String, found: String },
}

impl Error {
    /// The reason of a condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Config(_) => "InvalidRegistryConfig",
            Self::Cache { .. } => "CacheUnusable",
            Self::Reference { .. } => "InvalidReference",
            Self::Credentials(_) => "InvalidCredentials",
            Self::Key(_) => "InvalidKey",
            Self::Identity { .. } => "InvalidIdentity",
            Self::TrustedRoot(_) => "InvalidTrustedRoot",
            Self::Verify(_) => "InvalidSpec",
            Self::Unreachable { .. } => "RegistryUnreachable",
            Self::Tls { .. } => "RegistryUntrusted",
            Self::Timeout { .. } => "RegistryTimeout",
            Self::Unavailable { .. } => "RegistryUnavailable",
            Self::Protocol { .. } => "RegistryError",
            Self::NoCredentials(_) | Self::Denied(_) => "AccessDenied",
            Self::NotFound(_) => "ImageNotFound",
            Self::NotAPlugin { .. } => "NotAPlugin",
            Self::TooLarge { .. } => "ImageTooLarge",
            Self::Corrupt(_) => "ImageCorrupt",
            Self::Unsigned(_) => "SignatureMissing",
            Self::BadSignature { .. } => "SignatureInvalid",
        }
    }

    /// Whether it is likely to pass with nobody acting. The others can pass too, by a push or a new Secret.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Timeout { .. } | Self::Unavailable { .. })
    }
}
