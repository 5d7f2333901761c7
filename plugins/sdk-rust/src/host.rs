//! What the SDK needs from whatever runs it.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::{
    duration::Duration,
    error::Result,
    http::{Request, Response},
    journal::JournalHost,
};

/// The importance of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Parsed one at a time, so that a long list is never in memory both as JSON trees and as the author's type.
pub type Listed = Box<dyn Iterator<Item = Result<Value>>>;

/// The real host, or the cluster in memory of a test.
pub trait Host: JournalHost {
    fn get(&self, selection: &Selection, name: &str) -> Result<Option<Value>>;
    fn list(&self, selection: &Selection) -> Result<Listed>;
    fn child(&self, key: &str) -> Result<Option<Value>>;
    fn children(&self) -> Result<Vec<(String, Value)>>;
    fn send(&self, request: Request) -> Result<Response>;
    fn token(&self, account: &str, audience: &str) -> Result<String>;
    fn login(&self, key: &str) -> Result<Option<String>>;
    fn keep_login(&self, key: &str, value: &str, lifetime: Duration) -> Result;
    fn forget_login(&self, key: &str) -> Result;
    fn log(&self, level: Level, message: &str, fields: Vec<(String, String)>);
    fn random_bytes(&self, count: usize) -> Vec<u8>;
    fn now(&self) -> Timestamp;
}

/// Which objects a read is about.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub all_namespaces: bool,
    pub labels: Option<String>,
    pub metadata_only: bool,
    pub live: bool,
    pub pointers: Option<Vec<String>>,
}
