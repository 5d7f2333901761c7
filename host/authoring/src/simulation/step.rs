//! The content of `case.yaml`: what happens to a plugin besides its objects. `docs/testing-plugins.md` describes it.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse},
    },
    object::{
        Id, Key, Kind,
        write::{ApiError, Write},
    },
};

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
    pub then: Option<Vec<Step>>,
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
    pub error: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Injected {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub verb: Option<String>,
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
        let error = |cause| documents::Error { file: documents::display_name(path), line: None, cause };
        let step: Option<Self> =
            serde_path_to_error::deserialize(documents::read_value(path)?).map_err(|cause| error(cause.to_string()))?;
        let step = step.unwrap_or_default();
        if step.then.iter().flatten().any(|later| later.then.is_some()) {
            return Err(error("a step of `then` has a `then` of its own; put all steps in one list".into()));
        }
        Ok(step)
    }

    /// Refuses what could never match, since a case that injects nothing would pass for the wrong reason.
    pub(super) fn check(&self, kinds: &[Kind]) -> Result<(), String> {
        let reads = self.failed_reads.iter().flatten().map(|rule| (rule, &["get", "list"][..]));
        let write_verbs = &["create", "apply", "patch", "status", "delete"][..];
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

    pub(super) fn carry_over(&self, earlier: &Self) -> Self {
        let (new, old) = (self.clone(), earlier.clone());
        Self {
            time: new.time.or(old.time),
            only: new.only.or(old.only),
            http: new.http.or(old.http),
            failed_writes: new.failed_writes.or(old.failed_writes),
            failed_reads: new.failed_reads.or(old.failed_reads),
            not_installed: new.not_installed.or(old.not_installed),
            ..Self::default()
        }
    }

    /// `asked` counts how often each reply has been the first to match in this pass.
    pub(super) fn answer(
        &self,
        request: &HttpRequest,
        asked: &mut HashMap<usize, usize>,
    ) -> Result<HttpResponse, Error> {
        let replies = self.http.as_deref().unwrap_or_default();
        let Some((index, first)) = replies.iter().enumerate().find(|(_, reply)| reply.answers(request)) else {
            let (method, url) = (&request.method, without_user(&request.url));
            let url = url.split('?').next().unwrap_or_default();
            let message = format!("{method} {url}: nothing is sent offline; give a reply under `http` in case.yaml");
            return Err(Error::new(Cause::Unavailable, message));
        };
        let turn = *asked.entry(index).and_modify(|count| *count += 1).or_insert(1);
        let alike = replies.iter().filter(|reply| (&reply.method, &reply.url) == (&first.method, &first.url));
        let reply = alike.take(turn).last().unwrap_or(first);
        reply.error.clone().map_or(Ok(()), Err)?;
        Ok(HttpResponse {
            status: reply.status.unwrap_or(200),
            headers: reply.headers.iter().flatten().map(|(name, value)| (name.to_lowercase(), value.clone())).collect(),
            body: reply.body().unwrap_or_default(),
        })
    }

    pub(super) fn read_failure(&self, kind: &str, key: Option<&Key>) -> Option<Error> {
        let failure = self.failure(&self.failed_reads, kind, key, if key.is_some() { "get" } else { "list" })?;
        // The pass names the object of a failed get, but leaves it to the cluster to name the kind of a failed list.
        let unnamed = key.is_none() && !failure.message.starts_with("cannot list");
        Some(if unnamed { failure.about(format!("cannot list {kind}")) } else { failure })
    }

    pub(super) fn write_refusal(&self, id: &Id, write: &Write) -> Option<ApiError> {
        let failure = self.failure(&self.failed_writes, &id.kind, Some(&id.key), write.name())?;
        let code = match failure.cause {
            Cause::Forbidden => Some(403),
            Cause::NotInstalled => Some(404),
            Cause::Conflict => Some(409),
            Cause::TooLarge => Some(413),
            Cause::Invalid => Some(422),
            _ => None,
        };
        Some(ApiError { code, ..failure.into() })
    }

    fn failure(&self, rules: &Option<Vec<Injected>>, kind: &str, key: Option<&Key>, verb: &str) -> Option<Error> {
        if self.not_installed.iter().flatten().any(|missing| missing == kind) {
            return Some(Error::new(Cause::NotInstalled, "the kind is not installed; apply its CRD"));
        }
        let fits = |wanted: &Option<String>, actual: Option<&str>| wanted.is_none() || wanted.as_deref() == actual;
        let rule = rules.iter().flatten().find(|rule| {
            rule.kind == kind
                && fits(&rule.verb, Some(verb))
                && fits(&rule.name, key.map(Key::name))
                && key.is_none_or(|key| fits(&rule.namespace, key.namespace()))
        })?;
        Some(Error::new(rule.cause.clone(), &rule.message))
    }
}

/// The URL without any `user:password@`.
pub(crate) fn without_user(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    format!("{scheme}{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

impl Reply {
    fn answers(&self, request: &HttpRequest) -> bool {
        let (wanted, url) = (without_user(&self.url), without_user(&request.url));
        self.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
            && wanted.strip_suffix('*').map_or(wanted == url, |start| url.starts_with(start))
    }

    fn body(&self) -> Option<Vec<u8>> {
        match (&self.body_base64, &self.body) {
            (Some(encoded), _) => BASE64_STANDARD.decode(encoded).ok(),
            (None, Some(Value::String(text))) => Some(text.clone().into()),
            (None, Some(value)) => Some(value.to_string().into()),
            (None, None) => Some(Vec::new()),
        }
    }
}
