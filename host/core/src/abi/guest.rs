//! What a plugin is given and may ask for during a pass.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

/// JSON text, shared with the cache that holds it.
pub type Json = Arc<str>;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub controller: String,
    pub parent: Json,
    pub settings: Json,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Namespaces {
    #[default]
    Default,
    One(String),
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub namespaces: Namespaces,
    pub labels: Option<String>,
    pub metadata_only: bool,
    pub live: bool,
    /// The only fields that are wanted.
    pub pointers: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub timeout: Option<Duration>,
    pub side_effect_free: Option<bool>,
    pub client_certificate: Option<ClientCertificate>,
}

/// Both parts are PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct ClientCertificate {
    pub chain: String,
    pub key: String,
}

impl std::fmt::Debug for ClientCertificate {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("ClientCertificate").finish_non_exhaustive()
    }
}

impl HttpRequest {
    pub fn has_side_effects(&self) -> bool {
        let safe_method = ["GET", "HEAD", "OPTIONS"].iter().any(|safe| self.method.eq_ignore_ascii_case(safe));
        !self.side_effect_free.unwrap_or(safe_method)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpResponse {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// What the journal holds about one outside resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JournalEntry {
    pub token: String,
    pub id: Option<String>,
    pub age: Duration,
    pub idle: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub level: Level,
    pub message: String,
    pub fields: Vec<(String, String)>,
}
