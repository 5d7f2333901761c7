//! Calling services outside the cluster, with [`Context::send`](crate::Context::send).

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    duration::Duration,
    error::{Cause, Error, Result},
    json,
};

/// Percent-encodes text, such as an id or a name from a spec, so that it stays one segment of a path or one value of a
/// query. A URL cannot have an empty segment, `.` or `..` as data, so those are refused.
pub fn encode(text: &str) -> Result<String> {
    if matches!(text, "" | "." | "..") {
        return Err(Error::new(Cause::Invalid, format!("{text:?} cannot be part of a URL")));
    }
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    Ok(text.bytes().map(encode).collect())
}

/// An HTTP request. Only origins that the administrator allows are reached.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// With its scheme.
    pub url: String,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// None sends no body.
    pub body: Option<Vec<u8>>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) side_effect_free: Option<bool>,
    pub(crate) client_certificate: Option<ClientCertificate>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ClientCertificate {
    pub chain: String,
    pub key: String,
}

impl std::fmt::Debug for ClientCertificate {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("ClientCertificate").finish_non_exhaustive()
    }
}

impl Request {
    /// A request with any method.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: None,
            timeout: None,
            side_effect_free: None,
            client_certificate: None,
        }
    }

    /// A `GET`.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// A `POST`.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// A `PUT`.
    pub fn put(url: impl Into<String>) -> Self {
        Self::new("PUT", url)
    }

    /// A `DELETE`.
    pub fn delete(url: impl Into<String>) -> Self {
        Self::new("DELETE", url)
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    /// Sets a JSON body and its content type.
    pub fn json(self, body: impl Serialize) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(serde_json::to_vec(&body)?))
    }

    /// For the whole exchange. The default is 10 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Presents this certificate chain to the server. Both are PEM, as in a TLS Secret's `tls.crt` and `tls.key`.
    pub fn client_certificate(self, chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        let [chain, key] = [chain.as_ref(), key.as_ref()].map(|pem| String::from_utf8_lossy(pem).into_owned());
        Self { client_certificate: Some(ClientCertificate { chain, key }), ..self }
    }

    /// Whether sending this changes nothing, so that a preview may send it. By default `GET`, `HEAD` and `OPTIONS`.
    pub fn side_effect_free(self, free: bool) -> Self {
        Self { side_effect_free: Some(free), ..self }
    }
}

/// An HTTP response of any status. Redirects are returned, not followed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
}

impl Response {
    /// A response for a test, to which `headers` may be added.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The response if its status is 2xx, and otherwise an error that names the status and not the body.
    pub fn success(self) -> Result<Self> {
        let cause = match self.status {
            200..300 => return Ok(self),
            401 | 403 => Cause::Forbidden,
            409 => Cause::Conflict,
            408 | 429 | 500.. => Cause::Unavailable,
            _ => Cause::Invalid,
        };
        Err(Error::new(cause, format!("the service answered with HTTP {}", self.status)))
    }

    /// As [`success`](Self::success), with none for a 404.
    pub fn found(self) -> Result<Option<Self>> {
        if self.status == 404 { Ok(None) } else { self.success().map(Some) }
    }

    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body as text, with invalid UTF-8 replaced.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        json::parse(&self.body).and_then(|body| json::decode(&body)).map_err(|error| error.about("the response"))
    }
}
