//! A checked request to the API server, and an answer that has been read whole.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde_json::{Value, json};
use windlass_core::plugin::limits::{KIB, OBJECT_BYTES};

use super::target::Target;
use crate::{guest::Charge, process::PLACEHOLDER_TOKEN};

pub(crate) const JSON: &str = "application/json";
const PATH_BYTES: usize = 64 * KIB;

/// As the program has made it.
pub(crate) struct Request {
    pub pass: u64,
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    pub charge: Charge,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub method: Method,
    pub target: Target,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// The host compares answers and caches them, so it asks for no protobuf.
fn without_protobuf(accept: &str) -> String {
    let kept =
        Vec::from_iter(accept.split(',').filter(|it| !it.contains("kubernetes.protobuf") && !it.contains("cbor")));
    if kept.is_empty() { JSON.into() } else { kept.join(",") }
}

impl Call {
    /// The refusal is for the program, in the form in which the API server would give one.
    pub fn check(request: &Request) -> Result<Self, Answer> {
        let refuse = |why: &str| Answer::refusal(StatusCode::BAD_REQUEST, "BadRequest", why);
        let target = Target::parse(&request.path).filter(|_| request.path.len() <= PATH_BYTES);
        let target = target.ok_or_else(|| refuse("the path has an empty, `.` or `..` part, or is over 64 KiB"))?;
        let methods = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
        let method = methods.into_iter().find(|method| *method == *request.method);
        let method = method.ok_or_else(|| refuse("the method is not one of the Kubernetes API's"))?;
        if request.body.len() > OBJECT_BYTES {
            let why = "the body is larger than the API server's limit of 3 MiB";
            return Err(Answer::refusal(StatusCode::PAYLOAD_TOO_LARGE, "RequestEntityTooLarge", why));
        }
        let has = |prefix: &str| request.headers.iter().any(|(name, _)| name.to_ascii_lowercase().starts_with(prefix));
        if target.is_stream() || has("upgrade") {
            let Target { plural, subresource, .. } = target;
            let why = format!(
                "{plural}/{subresource} cannot work in a plugin, since it takes over a connection to the API server; use a Job, or run this operator natively"
            );
            return Err(Answer::refusal(StatusCode::NOT_IMPLEMENTED, "NotImplemented", &why));
        }
        if has("impersonate-") {
            // Dropping the headers would lend the plugin's own rights to that user.
            let why = "a plugin cannot impersonate, since the host does that to act as the plugin";
            return Err(Answer::refusal(StatusCode::FORBIDDEN, "Forbidden", why));
        }
        let is_foreign = |(name, value): &(String, String)| {
            name.eq_ignore_ascii_case("authorization") && value.strip_prefix("Bearer ") != Some(PLACEHOLDER_TOKEN)
        };
        if request.headers.iter().any(is_foreign) {
            let why = "a plugin cannot use credentials of its own for this cluster; the host sends its requests";
            return Err(Answer::refusal(StatusCode::FORBIDDEN, "Forbidden", why));
        }
        let mut headers = HeaderMap::new();
        for name in [header::ACCEPT, header::CONTENT_TYPE, header::USER_AGENT] {
            let given = request.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name.as_str()));
            let Some((_, value)) = given else { continue };
            let value = if name == header::ACCEPT { without_protobuf(value) } else { value.clone() };
            headers.insert(name, value.try_into().map_err(|_| refuse("a header has a line break"))?);
        }
        Ok(Self { method, target, headers, body: request.body.clone() })
    }

    pub fn get(target: Target) -> Self {
        let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(JSON))]);
        Self { method: Method::GET, target, headers, body: Bytes::new() }
    }

    pub fn content_type(&self) -> &str {
        self.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or(JSON)
    }

    /// Null unless it is JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Only for these is `dryRun` known to hold. A DELETE with a body ignores the parameter.
    pub fn can_be_dry_run(&self) -> bool {
        self.method != Method::DELETE && (self.target.is_whole_object() || self.target.subresource == "scale")
    }

    pub fn is_update(&self) -> bool {
        matches!(self.method, Method::PUT | Method::PATCH) && self.target.is_whole_object()
    }

    pub fn writes(&self) -> bool {
        let is_dry_run = self.can_be_dry_run() && self.target.parameter("dryRun") == Some("All");
        !(self.method.is_safe() || self.target.is_review() || is_dry_run)
    }

    pub fn into_request(self) -> Result<http::Request<Bytes>, http::Error> {
        let mut request = http::Request::builder().method(self.method).uri(self.target.uri()).body(self.body)?;
        *request.headers_mut() = self.headers;
        Ok(request)
    }
}

impl Answer {
    pub fn new(status: StatusCode, body: impl Into<Bytes>) -> Self {
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(JSON))]);
        Self { status, headers, body: body.into() }
    }

    pub fn refusal(status: StatusCode, reason: &str, why: &str) -> Self {
        let body = json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16(), "reason": reason,
            "message": format!("Windlass: {why}"),
        });
        Self::new(status, body.to_string())
    }

    /// None unless it is a success.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.body).ok().filter(|_| self.status.is_success())
    }

    /// Null unless it is JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// The first message of an answer.
pub(super) fn head(status: StatusCode, headers: &HeaderMap) -> Bytes {
    let passed = [header::CONTENT_TYPE, header::RETRY_AFTER, header::WARNING];
    let headers = headers.iter().filter(|(name, _)| passed.contains(name));
    let headers = Vec::from_iter(headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))));
    json!({"status": status.as_u16(), "headers": headers}).to_string().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::Ledger;

    fn check(method: &str, path: &str, headers: &[(&str, &str)]) -> Result<Call, String> {
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let charge = Ledger::new(0).charge(0);
        let request =
            Request { pass: 0, method: method.into(), path: path.into(), headers, body: Bytes::new(), charge };
        Call::check(&request).map_err(|refusal| refusal.json()["message"].to_string())
    }

    #[test]
    fn no_header_changes_who_asks() {
        for name in ["Impersonate-User", "impersonate-group", "Authorization"] {
            assert!(check("GET", "/api", &[(name, "x")]).is_err(), "{name}");
        }
        let headers = [("X-Remote-User", "admin"), ("Accept", "application/vnd.kubernetes.protobuf")];
        let call = check("GET", "/api", &headers).unwrap();
        assert_eq!((call.headers.len(), call.headers["accept"].to_str().unwrap()), (1, JSON));
    }

    #[test]
    fn only_a_dry_run_that_is_sure_to_hold_is_no_write() {
        let pod = "/api/v1/namespaces/n/pods/a";
        for (method, path, writes) in [
            ("PUT", format!("{pod}/status?dryRun=All"), false),
            ("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews".into(), false),
            ("DELETE", format!("{pod}?dryRun=All"), true),
            ("POST", format!("{pod}/proxy/reset?dryRun=All"), true),
            ("POST", "/apis/example.com/v1/reviews".into(), true),
        ] {
            assert_eq!(check(method, &path, &[]).unwrap().writes(), writes, "{method} {path}");
        }
        assert!(check("GET", &format!("{pod}/exec"), &[]).err().unwrap().contains("pods/exec cannot work"));
    }
}
