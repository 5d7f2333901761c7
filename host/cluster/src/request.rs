//! The HTTP request for each read and write. kube's `Request` makes the URLs.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, header};
use kube::{
    Resource,
    api::{
        ApiResource, DeleteParams, DynamicObject, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
        PropagationPolicy, WatchParams,
    },
};
use serde_json::{Value, json};
use windlass_core::object::{
    Key, Kind,
    write::{ApiError, Propagation, Write},
};

use crate::cache::CacheKey;

pub(crate) const JSON: &str = "application/json";
/// Unlike kube's own headers, these fall back to full objects for an aggregated API that cannot leave out the body.
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone)]
pub(crate) struct Call {
    pub request: Request<Bytes>,
    /// Whether it changes the cluster, which only the leader may.
    pub writes: bool,
}

impl Call {
    fn new(built: Result<Request<Vec<u8>>, impl ToString>) -> Result<Self, ApiError> {
        let call = Self { request: built.map_err(malformed)?.map(Bytes::from), writes: false };
        Ok(call.with_header(header::ACCEPT, JSON))
    }

    pub fn get_path(path: &str) -> Result<Self, ApiError> {
        Self::new(Request::get(path).body(Vec::new()))
    }

    pub fn post_path(path: &str, body: &Value) -> Result<Self, ApiError> {
        Self::new(kube::core::Request::new(path).create(&PostParams::default(), body.to_string().into()))
    }

    pub fn get(kind: &Kind, key: &Key) -> Result<Self, ApiError> {
        Self::new(collection(kind, key.namespace()).get(key.name(), &GetParams::default()))
    }

    pub fn get_scale(kind: &Kind, key: &Key) -> Result<Self, ApiError> {
        Self::new(collection(kind, key.namespace()).get_subresource("scale", key.name()))
    }

    pub fn list(what: &CacheKey, mut params: ListParams) -> Result<Self, ApiError> {
        params.label_selector = what.filter.label_selector().or(params.label_selector);
        params.field_selector = params.field_selector.or(what.filter.field_selector());
        let call = Self::new(collection(&what.kind, what.namespace.as_deref()).list(&params))?;
        Ok(call.with_header(header::ACCEPT, if what.full { JSON } else { METADATA_LIST }))
    }

    pub fn watch(what: &CacheKey, version: &str, seconds: u32) -> Result<Self, ApiError> {
        let mut params = WatchParams::default().timeout(seconds);
        params.label_selector = what.filter.label_selector();
        params.field_selector = what.filter.field_selector();
        let call = Self::new(collection(&what.kind, what.namespace.as_deref()).watch(&params, version))?;
        Ok(call.with_header(header::ACCEPT, if what.full { JSON } else { METADATA }))
    }

    pub fn write(kind: &Kind, key: &Key, write: &Write, dry_run: bool) -> Result<Self, ApiError> {
        let objects = collection(kind, key.namespace());
        // An apply refuses an unknown field in any case, and validation would make the server parse the body twice.
        let patching = |manager: &str| PatchParams { dry_run, ..PatchParams::apply(manager) }.validation_ignore();
        let call = match write {
            Write::Post { body, manager } => {
                let params = PostParams { dry_run, field_manager: Some(manager.clone()) };
                Self::new(objects.create(&params, body.to_string().into()))?.with_parameter("fieldValidation=Strict")?
            }
            Write::Apply { body, manager } => {
                let mut call = Self::new(objects.patch(key.name(), &patching(manager).force(), &Patch::Apply(body)))?;
                call.request = call.request.map(escape_for_yaml);
                call
            }
            Write::Merge { body, manager } => {
                Self::new(objects.patch(key.name(), &patching(manager), &Patch::Merge(body)))?
            }
            Write::Status { status, resource_version, manager } => {
                // A JSON patch, so that the status is replaced as a whole. kube serialises it as it does a merge patch.
                let patch = Patch::Merge(json!([
                    {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version},
                    {"op": "add", "path": "/status", "value": status},
                ]));
                Self::new(objects.patch_subresource("status", key.name(), &patching(manager), &patch))?
                    .with_header(header::CONTENT_TYPE, "application/json-patch+json")
            }
            Write::ApplyStatus { body, manager } => {
                let params = patching(manager).force();
                let mut call =
                    Self::new(objects.patch_subresource("status", key.name(), &params, &Patch::Apply(body)))?;
                call.request = call.request.map(escape_for_yaml);
                call
            }
            Write::Scale { replicas, resource_version, manager } => {
                let patch = json!({"metadata": {"resourceVersion": resource_version}, "spec": {"replicas": replicas}});
                Self::new(objects.patch_subresource("scale", key.name(), &patching(manager), &Patch::Merge(patch)))?
            }
            Write::Evict { uid } => {
                let eviction = json!({
                    "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": key.name()},
                    "deleteOptions": {"preconditions": {"uid": uid}},
                });
                let params = PostParams { dry_run, field_manager: None };
                Self::new(objects.create_subresource("eviction", key.name(), &params, eviction.to_string().into()))?
            }
            Write::Delete { uid, resource_version, propagation } => {
                let preconditions =
                    Preconditions { uid: Some(uid.clone()), resource_version: Some(resource_version.clone()) };
                let propagation_policy = Some(match propagation {
                    Propagation::Background => PropagationPolicy::Background,
                    Propagation::Orphan => PropagationPolicy::Orphan,
                });
                let params = DeleteParams { dry_run, propagation_policy, ..DeleteParams::default() };
                Self::new(objects.delete(key.name(), &params.preconditions(preconditions)))?
            }
        };
        Ok(Self { writes: !dry_run, ..call })
    }

    fn with_header(mut self, name: HeaderName, value: &'static str) -> Self {
        self.request.headers_mut().insert(name, HeaderValue::from_static(value));
        self
    }

    /// Adds a `name=value` that kube's parameters lack.
    pub fn with_parameter(mut self, parameter: &str) -> Result<Self, ApiError> {
        let uri = self.request.uri();
        let separator = if uri.query().is_some() { '&' } else { '?' };
        *self.request.uri_mut() = format!("{uri}{separator}{parameter}").parse::<http::Uri>().map_err(malformed)?;
        Ok(self)
    }
}

/// It has the code that the server would give, since a request that was never sent is not uncertain.
fn malformed(error: impl ToString) -> ApiError {
    ApiError::new(400, error.to_string())
}

fn collection(kind: &Kind, namespace: Option<&str>) -> kube::core::Request {
    let resource = ApiResource {
        group: kind.group().into(),
        version: kind.version().into(),
        api_version: kind.api_version.clone(),
        kind: kind.kind.clone(),
        plural: kind.plural.clone(),
    };
    kube::core::Request::new(DynamicObject::url_path(&resource, namespace))
}

/// An apply is read as YAML, which refuses or folds some characters that JSON allows unescaped.
fn escape_for_yaml(json: Bytes) -> Bytes {
    if json.iter().copied().fold(0, u8::max) < 0x7f {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in String::from_utf8_lossy(&json).chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                escaped += &format!("\\u{:04x}", c as u32);
            }
            c => escaped.push(c),
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        let kind = Kind::new("rbac.authorization.k8s.io/v1", "Role", "roles", true);
        let uri = |name| Call::get(&kind, &Key::new("n", name)).map(|call| call.request.uri().to_string());
        assert_eq!(uri("a b+c?d#e").unwrap(), "/apis/rbac.authorization.k8s.io/v1/namespaces/n/roles/a%20b+c%3Fd%23e");
        for name in ["", "..", "a/status"] {
            assert!(uri(name).is_err_and(|error| !error.is_uncertain()), "{name}");
        }
    }

    #[test]
    fn text_that_yaml_would_alter_is_escaped() {
        let json = json!("é\u{85}\u{7f}\u{2028}").to_string();
        assert_eq!(escape_for_yaml(json.into()), r#""é\u0085\u007f\u2028""#);
    }
}
