//! The content of `case.yaml`: what happens to a plugin besides its objects. `docs/testing-plugins.md` describes it.

use std::{collections::BTreeMap, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_core::{abi::error::Cause, object::Kind};

use crate::documents;

/// Whatever a step leaves out stays as it was.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    pub description: Option<String>,
    pub time: Option<jiff::Timestamp>,
    pub settings: Option<Value>,
    pub limits: Option<BTreeMap<String, Value>>,
    /// The only parents that get a pass, each as `Kind namespace/name`.
    pub only: Option<Vec<String>>,
    pub http: Option<Vec<Reply>>,
    pub failed_writes: Option<Vec<Injected>>,
    pub failed_reads: Option<Vec<Injected>>,
    pub not_installed: Option<Vec<String>>,
    /// JSON merge patches. One for an object that does not exist creates it.
    pub patch: Option<Vec<Value>>,
    pub delete: Option<Vec<Target>>,
    /// The writes go past the admission hooks, as those did that came before the hooks.
    pub skip_hooks: Option<bool>,
    /// Holds for the whole case.
    pub validate: Option<Validation>,
    pub then: Option<Vec<Step>>,
}

/// What becomes of a probable typo. The names are those of kubectl's `--validate`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Validation {
    #[default]
    Strict,
    Warn,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reply {
    pub method: Option<String>,
    /// A final `*` stands for any ending.
    pub url: String,
    pub status: Option<u16>,
    pub headers: Option<BTreeMap<String, String>>,
    /// Text as it is, and anything else as JSON.
    pub body: Option<Value>,
    pub body_base64: Option<String>,
    pub error: Option<ReplyError>,
    /// The host dies once, after the service has got the request and before the plugin gets this reply.
    pub crash: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReplyError {
    #[serde(with = "cause")]
    pub cause: Cause,
    pub message: String,
}

/// A cause without a name of its own is written `other:NAME`, so that a misspelt one is not taken for it.
mod cause {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
    use windlass_core::abi::error::Cause;

    const NAMES: &str = "not-installed, forbidden, not-declared, unavailable, conflict, invalid, timed-out, too-large";

    pub fn serialize<S: Serializer>(cause: &Cause, serializer: S) -> Result<S::Ok, S::Error> {
        match cause {
            Cause::Other(name) => format!("other:{name}").serialize(serializer),
            named => named.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cause, D::Error> {
        match Cause::deserialize(deserializer)? {
            Cause::Other(word) => match word.strip_prefix("other:") {
                Some(name) => Ok(Cause::Other(name.to_owned())),
                None => Err(de::Error::custom(format!("{word:?} is not a cause; use one of {NAMES}, or other:NAME"))),
            },
            named => Ok(named),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Injected {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub verb: Option<String>,
    #[serde(with = "cause")]
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Step {
    pub fn read(path: &Path) -> Result<Self, documents::Error> {
        let error = |cause: String| documents::Error::new(path, None, cause);
        let step: Option<Self> =
            serde_path_to_error::deserialize(documents::read_value(path)?).map_err(|cause| error(cause.to_string()))?;
        let step = step.unwrap_or_default();
        if step.then.iter().flatten().any(|later| later.then.is_some()) {
            return Err(error("a step of `then` has a `then` of its own; put all steps in one list".into()));
        }
        if step.then.iter().flatten().any(|later| later.validate.is_some()) {
            return Err(error("`validate` holds for the whole case; put it at the top level".into()));
        }
        Ok(step)
    }

    /// Refuses what could never match, since a case that injects nothing would pass for the wrong reason.
    pub(super) fn check(&self, kinds: &[Kind]) -> Result<(), String> {
        let reads = self.failed_reads.iter().flatten().map(|rule| (rule, &["get", "list"][..]));
        let write_verbs = &["create", "apply", "patch", "status", "scale", "delete", "evict"][..];
        let writes = self.failed_writes.iter().flatten().map(|rule| (rule, write_verbs));
        let mut named: Vec<_> = self.not_installed.iter().flatten().collect();
        for (rule, verbs) in reads.chain(writes) {
            if let Some(verb) = rule.verb.as_deref().filter(|verb| !verbs.contains(verb)) {
                return Err(format!("the verb {verb:?} is not one of {}", verbs.join(", ")));
            }
            named.push(&rule.kind);
        }
        if let Some(name) = named.iter().find(|name| kinds.iter().all(|kind| kind.kind != ***name)) {
            return Err(format!("the plugin uses no kind {name:?}"));
        }
        self.http.iter().flatten().try_for_each(|reply| match reply.body() {
            Some(_) => Ok(()),
            None => Err(format!("the bodyBase64 for {} is not base64", reply.url)),
        })
    }
}

/// The URL without any `user:password@`.
pub(crate) fn without_user(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    format!("{scheme}{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

impl Reply {
    pub(super) fn body(&self) -> Option<Vec<u8>> {
        match (&self.body_base64, &self.body) {
            (Some(encoded), _) => BASE64_STANDARD.decode(encoded).ok(),
            (None, Some(Value::String(text))) => Some(text.clone().into()),
            (None, Some(value)) => Some(value.to_string().into()),
            (None, None) => Some(Vec::new()),
        }
    }
}
