//! Reads and writes of objects, straight to the API server.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use url::form_urlencoded;
use windlass_core::{
    abi::error::{Cause, Error},
    object::{
        Key, Kind, Object,
        write::{ApiError, Write},
    },
};

use crate::{
    api::{Api, Call, JSON},
    cache::{CacheKey, Filter},
    discovery::group_path,
    rejection::unreadable,
};

pub(crate) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE: &str = "500";

/// An object as the API server has it now.
#[derive(Clone, Debug)]
pub struct Live {
    pub object: Object,
    text: String,
}

impl Live {
    pub fn parse(text: String, kind: &Kind) -> Result<Self, ApiError> {
        Ok(Self { object: parse_object(&text, kind, true)?, text })
    }

    fn named(self, key: &Key) -> Result<Self, ApiError> {
        if self.object.key != *key {
            return Err(unreadable(format!("it is about {}, and not {key}", self.object.key)));
        }
        Ok(self)
    }

    /// Everyone's entries, which caches drop.
    pub fn managed_fields(&self) -> Vec<Value> {
        let mut value: Value = serde_json::from_str(&self.text).unwrap_or_default();
        let entries = value.pointer_mut("/metadata/managedFields").map(Value::take);
        entries.and_then(|entries| serde_json::from_value(entries).ok()).unwrap_or_default()
    }
}

impl From<Object> for Live {
    fn from(object: Object) -> Self {
        Self { text: object.value_with_fields().to_string(), object }
    }
}

/// Any JSON object parses, so the name is what tells a Kubernetes object from a gateway's `{"status": "ok"}`.
pub(crate) fn parse_object(text: &str, kind: &Kind, full: bool) -> Result<Object, ApiError> {
    let object = Object::parse(text, kind, full).map_err(unreadable)?;
    if object.key.name().is_empty() {
        return Err(unreadable("it is not a Kubernetes object"));
    }
    Ok(object)
}

fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

pub(crate) fn collection_path(kind: &Kind, namespace: Option<&str>) -> String {
    match namespace {
        Some(namespace) => format!("{}/namespaces/{}/{}", group_path(kind), segment(namespace), kind.plural),
        None => format!("{}/{}", group_path(kind), kind.plural),
    }
}

fn object_path(kind: &Kind, key: &Key) -> String {
    format!("{}/{}", collection_path(kind, key.namespace()), segment(key.name()))
}

/// Parameters with an empty value are left out.
pub(crate) fn with_query(path: String, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    api_version: String,
    metadata: PageMetadata,
    /// It may be null, but an answer without it is not a list.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    #[serde(default, rename = "continue")]
    next: String,
}

impl Api {
    async fn call_about(&self, kind: &Kind, key: Option<&Key>, call: Call) -> Result<String, ApiError> {
        match self.call(call).await {
            Ok(text) => Ok(text),
            Err(rejection) => Err(self.explain(rejection, kind, key).await),
        }
    }

    /// None if the object does not exist. A kind that is not installed is an error.
    pub async fn get(&self, kind: &Kind, key: &Key) -> Result<Option<Live>, ApiError> {
        match self.call_about(kind, Some(key), Call::get(object_path(kind, key))).await {
            Ok(text) => Live::parse(text, kind)?.named(key).map(Some),
            Err(error) if error.is(404) && error.cause != Cause::NotInstalled => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Hands over each object of a consistent list, page by page, and returns the list's resourceVersion.
    pub async fn list(&self, what: &CacheKey, mut each: impl FnMut(Object)) -> Result<String, ApiError> {
        let mut next = String::new();
        loop {
            let page = self.page(what, PAGE, ("continue", &next), &mut each).await?;
            next = page.next;
            if next.is_empty() {
                return Ok(page.resource_version);
            }
        }
    }

    /// With the list's resourceVersion. None if there are more than fit in one page.
    pub(crate) async fn short_list(
        &self,
        what: &CacheKey,
        name: Option<&str>,
    ) -> Result<Option<(Vec<Object>, String)>, ApiError> {
        let escaped = |name: &str| name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let fields = name.map(|name| format!("metadata.name={}", escaped(name))).unwrap_or_default();
        let mut objects = Vec::new();
        let page = self.page(what, PAGE, ("fieldSelector", &fields), &mut |object| objects.push(object)).await?;
        Ok(page.next.is_empty().then_some((objects, page.resource_version)))
    }

    /// The resourceVersion that a list would have now, or 0 if it is not a number.
    pub(crate) async fn current_version(&self, what: &CacheKey) -> Result<u64, ApiError> {
        // With a selector, the server would search the collection for a match.
        let any = CacheKey { filter: Filter::All, full: false, ..what.clone() };
        let page = self.page(&any, "1", ("continue", ""), &mut drop).await?;
        Ok(page.resource_version.parse().unwrap_or(0))
    }

    async fn page(
        &self,
        what: &CacheKey,
        limit: &str,
        which: (&str, &str),
        each: &mut impl FnMut(Object),
    ) -> Result<PageMetadata, ApiError> {
        let parameters = [("labelSelector", what.filter.selector()), ("limit", limit), which];
        let path = with_query(collection_path(&what.kind, what.namespace.as_deref()), &parameters);
        let call = Call { accept: if what.full { JSON } else { METADATA_LIST }, ..Call::get(path) };
        let text = self.call_about(&what.kind, None, call).await?;
        let page: Page = serde_json::from_str(&text).map_err(unreadable)?;
        if page.api_version != what.kind.api_version && page.api_version != "meta.k8s.io/v1" {
            return Err(unreadable(format!("it is not a list of {}", what.kind)));
        }
        for item in page.items.unwrap_or_default() {
            each(parse_object(item.get(), &what.kind, what.full)?);
        }
        Ok(page.metadata)
    }

    /// The object after the write, or none once it has been seen gone.
    pub async fn write(
        &self,
        kind: &Kind,
        key: &Key,
        write: &Write,
        dry_run: bool,
    ) -> Result<Option<Object>, ApiError> {
        let path = object_path(kind, key);
        let call = |method: Method, path, content_type, body: &Value, manager: &str, force| {
            // An apply refuses an unknown field in any case, and validation would have the server parse it twice.
            let validation = match method {
                Method::POST => "Strict",
                Method::PATCH => "Ignore",
                _ => "",
            };
            let dry = if dry_run { "All" } else { "" };
            let parameters =
                [("fieldManager", manager), ("fieldValidation", validation), ("force", force), ("dryRun", dry)];
            Call { content_type, writes: !dry_run, ..Call::with_body(method, with_query(path, &parameters), body) }
        };
        let call = match write {
            Write::Post { body, manager } => {
                call(Method::POST, collection_path(kind, key.namespace()), JSON, body, manager, "")
            }
            Write::Apply { body, manager, .. } => {
                let call = call(Method::PATCH, path, "application/apply-patch+yaml", &Value::Null, manager, "true");
                Call { body: as_yaml(body).into(), ..call }
            }
            Write::Merge { body, manager } => {
                call(Method::PATCH, path, "application/merge-patch+json", body, manager, "")
            }
            Write::Status { status, resource_version, manager } => {
                let patch = json!([
                    {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version},
                    {"op": "add", "path": "/status", "value": status},
                ]);
                call(Method::PATCH, path + "/status", "application/json-patch+json", &patch, manager, "")
            }
            Write::Delete { uid, resource_version, propagation } => {
                let options = json!({
                    "preconditions": {"uid": uid, "resourceVersion": resource_version},
                    "propagationPolicy": propagation,
                    "dryRun": if dry_run { vec!["All"] } else { vec![] },
                });
                self.call_about(kind, Some(key), call(Method::DELETE, path, JSON, &options, "", "")).await?;
                return if dry_run { Ok(None) } else { self.left_after_delete(kind, key, uid).await };
            }
        };
        let written = Live::parse(self.call_about(kind, Some(key), call).await?, kind)?;
        // The server or a webhook may choose the name of a new object.
        let written = if matches!(write, Write::Post { .. }) { written } else { written.named(key)? };
        Ok(Some(written.object))
    }

    /// Some kinds answer a delete with the object whether or not it has gone, so only a read can tell.
    async fn left_after_delete(&self, kind: &Kind, key: &Key, uid: &str) -> Result<Option<Object>, ApiError> {
        match self.get(kind, key).await?.map(|live| live.object) {
            Some(object) if object.meta().uid != uid => Ok(None),
            Some(object) if !object.terminating => {
                let message = "the deletion was answered as a success, perhaps by a proxy, but it has not begun";
                Err(Error::new(Cause::Unavailable, message).into())
            }
            left => Ok(left),
        }
    }
}

/// An apply is read as YAML, which refuses or folds some characters that JSON allows unescaped.
fn as_yaml(body: &Value) -> String {
    let json = body.to_string();
    let fragile =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if json.bytes().fold(0, u8::max) < 0x7f || !json.contains(fragile) {
        return json;
    }
    json.chars().map(|c| if fragile(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        let kind = Kind::new("rbac.authorization.k8s.io/v1", "Role", "roles", true);
        assert_eq!(
            object_path(&kind, &Key::new("n", "a b+c?d#e")),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/n/roles/a%20b%2Bc%3Fd%23e"
        );
    }

    #[test]
    fn text_that_yaml_would_alter_is_escaped() {
        assert_eq!(as_yaml(&json!("é\u{85}\u{7f}\u{2028}")), r#""é\u0085\u007f\u2028""#);
    }
}
