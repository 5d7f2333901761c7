//! Reads and writes of objects, straight to the API server.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use url::form_urlencoded;
use windlass_core::{
    abi::error::Cause,
    object::{
        Key, Kind, Object,
        write::{ApiError, Write},
    },
};

use crate::{
    api::{Api, Call, JSON, garbled},
    cache::CacheKey,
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
        Ok(Self { object: Object::parse(&text, kind, true).map_err(|error| garbled(&error))?, text })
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

fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

pub(crate) fn group_path(kind: &Kind) -> String {
    format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version)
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
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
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
    /// None if the object does not exist. A kind that is not installed is an error.
    pub async fn get(&self, kind: &Kind, key: &Key) -> Result<Option<Live>, ApiError> {
        match self.call(Call::get(object_path(kind, key))).await {
            Ok(text) => Live::parse(text, kind).map(Some),
            Err(error) if error.is(404) && error.cause != Cause::NotInstalled => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Hands over each object of a consistent list, page by page, and returns the list's resourceVersion.
    pub async fn list(&self, what: &CacheKey, mut each: impl FnMut(Object)) -> Result<String, ApiError> {
        let mut next = String::new();
        loop {
            let page = self.page(what, ("continue", &next), &mut each).await?;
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
        let page = self.page(what, ("fieldSelector", &fields), &mut |object| objects.push(object)).await?;
        Ok(page.next.is_empty().then_some((objects, page.resource_version)))
    }

    async fn page(
        &self,
        what: &CacheKey,
        which: (&str, &str),
        each: &mut impl FnMut(Object),
    ) -> Result<PageMetadata, ApiError> {
        let parameters = [("labelSelector", what.filter.selector()), ("limit", PAGE), which];
        let path = with_query(collection_path(&what.kind, what.namespace.as_deref()), &parameters);
        let text = self.call(Call { accept: if what.full { JSON } else { METADATA_LIST }, ..Call::get(path) }).await?;
        let page: Page = serde_json::from_str(&text).map_err(|error| garbled(&error))?;
        for item in page.items.unwrap_or_default() {
            each(Object::parse(item.get(), &what.kind, what.full).map_err(|error| garbled(&error))?);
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
            // Validation only adds warnings about unknown and repeated fields, at the price of parsing the body twice.
            let validation = if method == Method::DELETE { "" } else { "Ignore" };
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
                self.call(call(Method::DELETE, path, JSON, &options, "", "")).await?;
                // Some kinds answer with the object whether or not it has gone.
                let left = if dry_run { None } else { self.get(kind, key).await? };
                return Ok(left.map(|live| live.object).filter(|object| object.meta().uid == *uid));
            }
        };
        Ok(Some(Live::parse(self.call(call).await?, kind)?.object))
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
