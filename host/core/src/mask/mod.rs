//! Keeps the values of Secrets out of all text that leaves the host. `docs/security.md` states the rules.
//!
//! Learning splits a value into the parts that are secret by themselves (`parts`) and indexes them (`index`). Masking
//! decodes the text in every way in which a copy may have been encoded (`spellings`), and looks the results up. So a
//! value is stored in one spelling only, and the two steps can alternate without rebuilding anything.

mod index;
mod parts;
mod spellings;

use std::{fmt, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::abi::guest::{HttpRequest, HttpResponse};

use self::{index::Index, parts::Role};

pub use parts::credential_fields;

pub const MASK: &str = "[redacted]";

#[derive(Clone, Default)]
pub struct Masker {
    index: Index,
}

impl Masker {
    /// Learns the data of a Secret, and the earlier data that kubectl's last-applied annotation may hold.
    pub fn learn_secret(&mut self, secret: &Value) {
        let last_applied =
            secret["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str();
        if let Some(Ok(earlier)) = last_applied.map(serde_json::from_str) {
            self.learn_data(&earlier);
        }
        self.learn_data(secret);
        // A Secret often repeats its own name or namespace, and every message about it has to show those.
        for name in ["name", "namespace"] {
            self.exempt(secret["metadata"][name].as_str().unwrap_or_default());
        }
    }

    fn learn_data(&mut self, secret: &Value) {
        for field in ["data", "stringData"] {
            for (key, value) in secret[field].as_object().into_iter().flatten() {
                // A plan may hold a number or plain text where base64 belongs, and the API server's refusal echoes it.
                let stated = match value {
                    Value::Null => continue,
                    Value::String(text) => text.clone(),
                    other => other.to_string(),
                };
                let decoded = if field == "data" { BASE64_STANDARD.decode(&stated).ok() } else { None };
                if let Some(decoded) = &decoded {
                    parts::learn_value(&mut self.index, decoded, Role::of(key));
                }
                if decoded.is_none_or(|decoded| decoded.len() < index::DISTINCTIVE_BYTES) {
                    parts::learn_value(&mut self.index, stated.as_bytes(), Role::of(key));
                }
            }
        }
    }

    /// Learns a value that is known to be a credential.
    pub fn learn(&mut self, value: &str) {
        parts::learn_value(&mut self.index, value.as_bytes(), Role::Credential);
    }

    /// Learns the value of an HTTP header or a query parameter, if its name marks it as a credential.
    pub fn learn_parameter(&mut self, name: &str, value: &str) {
        if Role::of(name) == Role::Credential {
            self.learn(value);
        }
    }

    /// Learns the credentials in a document that is mostly public, such as settings or an HTTP body: the fields with
    /// names like `password` and `token`, and the passwords and tokens in its URLs.
    pub fn learn_credentials(&mut self, document: &Value) {
        parts::learn_credentials(&mut self.index, "", document);
    }

    /// A credential need not come from a Secret: it may be a setting, or the answer to a login.
    pub fn learn_call(&mut self, request: &HttpRequest, response: Option<&HttpResponse>) {
        let (address, query) = request.url.split_once('?').unwrap_or((&request.url, ""));
        if let Some((login, _)) = address.rsplit_once('@') {
            self.learn_credentials(&format!("{login}@").into());
        }
        if let Some(certificate) = &request.client_certificate {
            self.learn(&certificate.key);
        }
        let mut headers = request.headers.iter().collect::<Vec<_>>();
        let mut bodies = vec![query.as_bytes(), &request.body];
        if let Some(response) = response {
            headers.extend(&response.headers);
            bodies.push(&response.body);
        }
        for (name, value) in headers {
            self.learn_parameter(name, value);
        }
        for body in bodies {
            match serde_json::from_slice(body) {
                Ok(document) => self.learn_credentials(&document),
                Err(_) => {
                    for (name, value) in url::form_urlencoded::parse(body) {
                        self.learn_parameter(&name, &value);
                    }
                }
            }
        }
    }

    /// Stops masking the values that occur in `public`, such as an object's name.
    pub fn exempt(&mut self, public: &str) {
        self.index.remove_found_in(public.as_bytes());
    }

    pub fn mask(&self, text: &str) -> String {
        self.replace(text, |_| MASK.to_owned())
    }

    /// Replaces each stretch of `text` that is secret by what `with` makes of it.
    pub fn replace(&self, text: &str, mut with: impl FnMut(&str) -> String) -> String {
        let mut result = String::new();
        let mut done = 0;
        for secret in self.find(text) {
            result += &text[done..secret.start];
            done = secret.end;
            result += &with(&text[secret]);
        }
        result + &text[done..]
    }

    /// The secret stretches in order, with those that touch or overlap joined.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.index.is_empty() {
            return Vec::new();
        }
        let mut found = spellings::find(&self.index, text.as_bytes());
        found.sort_by_key(|range| range.start);
        let mut joined: Vec<Range<usize>> = Vec::new();
        for range in found {
            let range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
            match joined.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => joined.push(range),
            }
        }
        joined
    }
}

/// Shows nothing of what was learnt.
impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}
