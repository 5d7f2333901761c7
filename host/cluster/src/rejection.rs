//! Reads an answer that is not a success.
//!
//! A gateway or proxy can answer with any HTTP status. Only a Kubernetes `Status` is the API server's own decision, so
//! only a `Status` becomes an [`ApiError`] with a code that callers act on.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header::RETRY_AFTER};
use serde::Deserialize;
use windlass_core::{
    abi::error::{Cause, Error},
    object::{Key, Kind, write::ApiError},
    plugin::limits::KIB,
};

const MESSAGE_BYTES: usize = 8 * KIB;
/// A gateway's answer is often a whole HTML page.
const EXCERPT_BYTES: usize = 200;
/// API Priority and Fairness asks for up to 32 s.
const LONGEST_RETRY_AFTER: u64 = 120;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    kind: String,
    code: u16,
    message: String,
    details: Option<Details>,
}

/// What a `Status` is about.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    name: String,
    group: String,
    /// Usually the plural, despite the field's name.
    kind: String,
}

impl Details {
    /// Whether they name this object, or the namespace without which it cannot exist.
    pub fn are_about(&self, kind: &Kind, key: &Key) -> bool {
        if self.kind == "namespaces" && key.namespace() == Some(&self.name) {
            return true;
        }
        // For a binding whose role is missing, Kubernetes 1.30 names the role, and 1.34 the binding.
        let is_role = self.group == "rbac.authorization.k8s.io" && self.kind.ends_with("roles");
        if is_role && kind.group() == self.group && kind.kind.ends_with("Binding") {
            return true;
        }
        // Some aggregated APIs write `namespace/name`, or the kind in place of the plural.
        let same_name = self.name == key.name() || self.name == key.to_string();
        let same_kind = self.kind == kind.plural || self.kind.eq_ignore_ascii_case(&kind.kind);
        same_name && same_kind && (self.group.is_empty() || self.group == kind.group())
    }
}

/// Why a request did not succeed.
pub(crate) struct Rejection {
    pub error: ApiError,
    /// Set for a 404, which proves nothing until these details or discovery say what is missing.
    pub not_found: Option<Box<Details>>,
    /// Set if the request may be sent again, after this long.
    pub retry_after: Option<Duration>,
}

impl Rejection {
    pub fn parse(code: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let status = serde_json::from_slice::<Status>(body).ok().filter(|status| status.kind == "Status");
        let rejection = match status {
            Some(status) => Status { code: code.as_u16(), ..status }.into(),
            None => Self::from_gateway(code, &String::from_utf8_lossy(body)),
        };
        let asked = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let seconds = match code.as_u16() {
            // The API server is not busy, and a budget may take hours to allow an eviction.
            429 if rejection.error.message.contains("disruption budget") => None,
            429 => asked.or(Some(1)),
            500.. => asked,
            _ => None,
        };
        let retry_after = seconds.map(|seconds| Duration::from_secs(seconds.clamp(1, LONGEST_RETRY_AFTER)));
        Self { retry_after, ..rejection }
    }

    fn from_gateway(code: StatusCode, body: &str) -> Self {
        let excerpt = shorten(body, EXCERPT_BYTES);
        let message = format!("HTTP {code} with no Kubernetes Status, perhaps from a proxy: {excerpt:?}");
        let error = match code.as_u16() {
            // Whoever sends one of these has not passed the request on.
            code @ (413 | 429) => ApiError::new(code, message),
            401 | 403 => Error::new(Cause::Forbidden, message).into(),
            408 | 504 => Error::new(Cause::TimedOut, message).into(),
            _ => Error::new(Cause::Unavailable, message).into(),
        };
        Self { error, not_found: (code == StatusCode::NOT_FOUND).then(Box::default), retry_after: None }
    }
}

impl From<Status> for Rejection {
    fn from(status: Status) -> Self {
        let message = match shorten(&status.message, MESSAGE_BYTES) {
            "" => format!("HTTP {}", status.code),
            message => message.to_owned(),
        };
        if status.code == 404 {
            let error = Error::new(Cause::Unavailable, message).into();
            return Self { error, not_found: Some(status.details.unwrap_or_default().into()), retry_after: None };
        }
        ApiError::new(status.code, message).into()
    }
}

impl From<Rejection> for ApiError {
    fn from(rejection: Rejection) -> Self {
        rejection.error
    }
}

impl From<ApiError> for Rejection {
    fn from(error: ApiError) -> Self {
        Self { error, not_found: None, retry_after: None }
    }
}

/// Long messages echo whole objects. The cut is between words, so that it cannot leave half of a Secret's value, which
/// the masker would not recognise.
fn shorten(text: &str, bytes: usize) -> &str {
    let text = text.trim();
    if text.len() <= bytes {
        return text;
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    &start[..start.rfind([' ', '"']).unwrap_or(0)]
}

/// The error for a successful answer that is not what was asked for.
pub(crate) fn unreadable(why: impl std::fmt::Display) -> ApiError {
    Error::new(Cause::Unavailable, format!("the API server's answer cannot be read: {why}")).into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse(code: u16, body: impl ToString) -> Rejection {
        Rejection::parse(StatusCode::from_u16(code).unwrap(), &HeaderMap::new(), body.to_string().as_bytes())
    }

    #[test]
    fn an_answer_that_is_no_status_decides_nothing() {
        for code in [301, 400, 403, 404, 405, 409, 410, 422, 502] {
            for body in ["", "404 page not found\n", "<html>", r#"{"code":404,"details":{"name":"a"}}"#] {
                let error = parse(code, body).error;
                assert!(error.code.is_none() && error.is_uncertain() && !error.is_stale(), "{code} {body}");
                assert_ne!(error.cause, Cause::NotInstalled);
            }
        }
        assert!(parse(409, json!({"kind": "Status"})).error.is_stale());
    }

    #[test]
    fn only_a_status_about_the_object_or_its_namespace_says_that_it_is_missing() {
        let kind = Kind::new("apps/v1", "Deployment", "deployments", true);
        let is_missing = |details: Value| {
            let rejection = parse(404, json!({"kind": "Status", "details": details}));
            rejection.not_found.unwrap().are_about(&kind, &Key::new("home", "a"))
        };
        assert!(is_missing(json!({"name": "a", "group": "apps", "kind": "deployments"})));
        assert!(is_missing(json!({"name": "home", "kind": "namespaces"})));
        assert!(!is_missing(json!({"name": "b", "group": "apps", "kind": "deployments"})));
        assert!(!is_missing(json!({"name": "a", "group": "other", "kind": "deployments"})));
        assert!(!is_missing(json!({"name": "a", "kind": "clusters"})));
        assert!(!is_missing(json!({})) && !is_missing(Value::Null));
    }

    #[test]
    fn a_missing_role_counts_only_for_a_binding() {
        let group = "rbac.authorization.k8s.io";
        let details = Details { name: "role".into(), group: group.into(), kind: "clusterroles".into() };
        let counts_for = |group: &str, kind: &str| {
            details.are_about(&Kind::new(&format!("{group}/v1"), kind, "any", true), &Key::new("home", "a"))
        };
        assert!(counts_for(group, "RoleBinding") && counts_for(group, "ClusterRoleBinding"));
        assert!(!counts_for(group, "ClusterRole") && !counts_for("example.com", "RoleBinding"));
    }

    #[test]
    fn an_object_that_is_too_large_for_etcd_was_certainly_not_written() {
        let grpc = "rpc error: code = ResourceExhausted desc = trying to send message larger than max (3 vs. 2)";
        for (message, too_large) in [("etcdserver: request is too large", true), (grpc, true), ("no leader", false)] {
            let error = parse(500, json!({"kind": "Status", "message": message})).error;
            assert_eq!((error.cause == Cause::TooLarge, error.is_uncertain()), (too_large, !too_large), "{message}");
        }
    }

    #[test]
    fn retry_after_counts_for_429_and_server_errors_within_bounds() {
        let cases = [
            (429, "32", Some(32)),
            (429, "soon", Some(1)),
            (429, "0", Some(1)),
            (503, "9999", Some(120)),
            (503, "", None),
            (403, "5", None),
        ];
        for (code, asked, seconds) in cases {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, asked.parse().unwrap())]);
            let rejection = Rejection::parse(StatusCode::from_u16(code).unwrap(), &headers, b"");
            assert_eq!(rejection.retry_after, seconds.map(Duration::from_secs), "{code} {asked}");
        }
    }

    #[test]
    fn a_long_message_is_cut_between_words() {
        assert_eq!(shorten("value \"sécret\" is wrong", 9), "value ");
    }
}
