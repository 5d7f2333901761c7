//! Everything that a pass or a hook can ask of the host.

use std::fmt::Display;

use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    duration::Duration,
    error::{Cause, Result},
    host::{Host, Level},
    http::{Request, Response},
    journal::Journal,
    json::{decode, decode_object},
    kind::{Kind, Object},
    outside::Outside,
    query::Query,
    report::Condition,
};

/// The settings, the cluster and the world outside, for one pass or one call of a hook.
///
/// Reading subscribes: when anything that was asked for is created, changed or deleted, the parent gets another pass.
/// A read that cannot be answered is an error, never an empty result.
///
/// For a hook, the object under review takes the parent's place. It has no children, and its reads do not subscribe.
pub struct Context<'a, S = ()> {
    /// The plugin's settings.
    pub settings: S,
    pub(crate) host: &'a dyn Host,
    pub(crate) conditions: Value,
    pub(crate) owns_status: bool,
}

impl<S> Context<'_, S> {
    /// The named object in the default namespace, or none if it does not exist.
    pub fn get<K: Object + DeserializeOwned>(&self, name: &str) -> Result<Option<K>> {
        self.query().get(name)
    }

    /// Every object of the kind in the default namespace, sorted by name.
    pub fn list<K: Object + DeserializeOwned>(&self) -> Result<Vec<K>> {
        self.query().list()
    }

    /// A read with options.
    pub fn query<K: Object>(&self) -> Query<'_, K> {
        self.query_kind(&Kind::of::<K>()).decode_as()
    }

    /// A read of a kind that has no Rust type.
    pub fn query_kind(&self, kind: &Kind) -> Query<'_, Value> {
        Query::new(self.host, &kind.api_version, &kind.kind)
    }

    /// This parent's existing child with this key. Its kind need not be declared as read.
    pub fn child<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.host.child(key)?.as_ref().map(decode_object).transpose()
    }

    /// This parent's existing children with their keys, sorted by key.
    pub fn children(&self) -> Result<Vec<(String, Value)>> {
        self.host.children()
    }

    /// The condition of this type that the parent had when the pass began.
    pub fn condition(&self, type_: &str) -> Option<Condition> {
        decode(self.conditions.as_array()?.iter().find(|condition| condition["type"] == type_)?).ok()
    }

    /// Sends an HTTP request. Any status is a response, not an error. Unlike a read, it does not subscribe.
    pub fn send(&self, request: Request) -> Result<Response> {
        self.host.send(request)
    }

    /// A resource outside the cluster, kept in the parent's journal under `key`. `create` is given a token that is the
    /// same in every attempt, sends the request, and returns the id.
    pub fn outside<'a>(&'a self, key: &str, create: impl Fn(&str) -> Result<String> + 'a) -> Outside<'a> {
        Outside::new(self.journal(), key.into(), Box::new(create))
    }

    /// The journal itself, for what [`outside`](Self::outside) does not cover.
    pub fn journal(&self) -> Journal<'_> {
        Journal(self.host)
    }

    /// A token of a ServiceAccount in the parent's namespace, for a [declared](crate::Declaration::token_audience)
    /// audience. It is valid for 10 minutes.
    pub fn token(&self, service_account: &str, audience: &str) -> Result<String> {
        self.host.token(service_account, audience)
    }

    /// Calls `work` with a session, such as a bearer token. `log_in` gives one with its lifetime, and is called only if
    /// the host's memory has none under `key`. If `work` fails with [`Cause::Forbidden`] on a remembered session, that is
    /// forgotten and `work` is called once more with a new one.
    ///
    /// Parents in one namespace share their sessions, so the key should name the server and the identity.
    pub fn with_login<T>(
        &self,
        key: &str,
        log_in: impl FnOnce() -> Result<(String, Duration)>,
        work: impl Fn(&str) -> Result<T>,
    ) -> Result<T> {
        if let Some(session) = self.host.login(key)? {
            match work(&session) {
                Err(error) if *error.cause() == Cause::Forbidden => self.host.forget_login(key)?,
                done => return done,
            }
        }
        let (session, lifetime) = log_in()?;
        // A session must not expire between being recalled and being used.
        self.host.keep_login(key, &session, Duration::millis(lifetime.as_millis() / 10 * 9))?;
        work(&session)
    }

    /// Logs a message with fields. The host adds the controller and the parent.
    pub fn log(&self, level: Level, message: &str, fields: &[(&str, &dyn Display)]) {
        self.host.log(level, message, fields.iter().map(|(name, value)| ((*name).into(), value.to_string())).collect());
    }

    /// Bytes from a cryptographic source. They differ in every pass, so use them only in a child that is
    /// [created](crate::Plan::create) or a field that is [`initial`](crate::Child::initial).
    pub fn random_bytes(&self, count: usize) -> Vec<u8> {
        self.host.random_bytes(count)
    }

    /// So many [random bytes](Self::random_bytes), as twice as many lower-case hex digits.
    pub fn random_hex(&self, bytes: usize) -> String {
        self.random_bytes(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The time. Use this and not `SystemTime::now`, which panics on `wasm32-unknown-unknown`.
    pub fn now(&self) -> Timestamp {
        self.host.now()
    }
}
