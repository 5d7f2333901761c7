//! What the API server would make of an object from a file: identity, defaults and pruning.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use jsonschema::Validator;
use serde_json::{Map, Value, json};
use windlass_core::{
    children::steps::intermediate_kinds,
    object::{Id, Key, Kind, Object, kind::group_of, pointer},
    plugin::manifest::Manifest,
    status::schema::StatusSchema,
    text::{cut, is_dns_label, is_dns_subdomain, is_object_name, sha256_hex},
    webhook::versions::Versions,
};

use super::built_in;
use crate::difference::field_path;

/// When objects were created and what the clock shows, unless a file says otherwise.
pub(super) const DEFAULT_TIME: &str = "2025-01-01T00:00:00Z";

pub(super) struct Admission {
    /// Those that the plugin can see.
    pub kinds: Vec<Kind>,
    pub crds: Vec<Value>,
    /// Every version of the CRDs that the plugin converts.
    versions: Vec<Kind>,
    namespace: String,
    schemas: HashMap<Kind, Schema>,
}

struct Schema {
    text: Value,
    shape: StatusSchema,
    validator: Option<Validator>,
}

impl Admission {
    /// A CRD among `crds` overrides the manifest's.
    pub fn new(manifest: &Manifest, mut crds: Vec<Value>, namespace: &str) -> Self {
        crds.extend(manifest.crds.iter().cloned());
        let parents = manifest.controllers.iter().map(|controller| &controller.parent);
        let others = manifest.controllers.iter().flat_map(|controller| controller.grants());
        let hook_reads = manifest.hooks.iter().flat_map(|hook| &hook.reads);
        let hooked = manifest.hooks.iter().map(|hook| &hook.resource);
        let converted = || manifest.converted_crds().map(Versions);
        let stored = Vec::from_iter(converted().map(|crd| crd.kind(crd.storage())));
        let versions = Vec::from_iter(converted().flat_map(|crd| crd.in_use().into_iter().map(move |it| crd.kind(it))));
        let evicts = manifest.controllers.iter().any(|controller| !controller.evicts.is_empty());
        let owners_of_pods = intermediate_kinds();
        let hooked = hooked.chain(owners_of_pods.iter().filter(|_| evicts));
        let mut kinds = Vec::<Kind>::new();
        for kind in parents.chain(others.chain(hook_reads).map(|grant| &grant.resource)).chain(&stored).chain(hooked) {
            // The cluster holds a kind that the plugin converts at one version: the first that is used.
            let is_held = |held: &Kind| held == kind || (held.same_objects(kind) && versions.contains(kind));
            if !kinds.iter().any(is_held) {
                kinds.push(kind.clone());
            }
        }
        let with_schema = |kind: &Kind| Some((kind.clone(), Schema::of(kind, &crds)?));
        let schemas = kinds.iter().chain(&versions).filter_map(with_schema).collect();
        Self { kinds, crds, versions, namespace: namespace.to_owned(), schemas }
    }

    /// The object's own version of `kind`, if the plugin converts from that.
    pub fn written_as(&self, kind: &Kind, object: &Value) -> Kind {
        let own = self.versions.iter().find(|it| it.same_objects(kind) && object["apiVersion"] == it.api_version);
        own.unwrap_or(kind).clone()
    }

    /// None if the plugin does not use the kind. Without an `apiVersion` the kind's name alone decides.
    pub fn kind_of(&self, object: &Value) -> Option<&Kind> {
        let api_version = object["apiVersion"].as_str();
        let mut named = self.kinds.iter().filter(|kind| object["kind"] == kind.kind);
        let exact = named.clone().find(|kind| api_version.is_none_or(|given| given == kind.api_version));
        exact.or_else(|| named.find(|kind| api_version.map(group_of) == Some(kind.group())))
    }

    pub fn id_of(&self, kind: &Kind, object: &Value) -> Result<Id, String> {
        let metadata = &object["metadata"];
        // Only some of Kubernetes' own kinds, such as Roles, take freer names.
        let is_valid = if kind.group().ends_with(".k8s.io") { is_object_name } else { is_dns_subdomain };
        let name = match &metadata["name"] {
            Value::String(name) if is_valid(name) => name,
            Value::Null => return Err(format!("this {} has no metadata.name; give it one", kind.kind)),
            Value::String(name) => {
                return Err(format!("{name:?} is not a name for a {}; use a-z, 0-9, - and .", kind.kind));
            }
            other => return Err(not_text("metadata.name", other)),
        };
        let namespace = match &metadata["namespace"] {
            _ if !kind.namespaced => "",
            Value::Null => &self.namespace,
            Value::String(given) if given.is_empty() => &self.namespace,
            Value::String(given) if is_dns_label(given) => given,
            Value::String(given) => return Err(format!("{given:?} is not a name for a namespace")),
            other => return Err(not_text("metadata.namespace", other)),
        };
        Ok(Id::new(kind, &Key::new(namespace, name)))
    }

    /// The kind that was probably meant, where the plugin does not use the one that `object` names.
    pub fn resembled_kind(&self, object: &Value) -> Option<&Kind> {
        let [api_version, name] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
        let defines =
            |crd: &Value| crd["spec"]["group"] == group_of(api_version) && crd["spec"]["names"]["kind"] == name;
        if built_in::schema(api_version, name).is_some() || self.crds.iter().any(defines) {
            return None;
        }
        let given = format!("{api_version} {name}").to_lowercase();
        self.kinds.iter().find(|kind| {
            let known = format!("{} {}", kind.api_version, kind.kind).to_lowercase();
            // Only Kubernetes' own groups have no dot.
            strsim::osa_distance(&given, &known) <= 1 || (kind.kind == name && !group_of(api_version).contains('.'))
        })
    }

    /// What an API server's strict field validation would say of `object`, as far as the kind's schema is known.
    pub fn unknown_fields(&self, kind: &Kind, object: &Value) -> Vec<String> {
        let mut content = object.clone();
        let Some(fields) = content.as_object_mut() else { return Vec::new() };
        let mut metadata = fields.remove("metadata").unwrap_or_default();
        fields.retain(|name, _| name != "apiVersion" && name != "kind");

        let mut unknown = Vec::new();
        let mut check = |schema: &StatusSchema, value: &mut Value, prefix: &str, complaint: &str| {
            for path in schema.shape(value) {
                unknown.push(format!("{prefix}{} {complaint}", path.strip_prefix("status.").unwrap_or(&path)));
            }
        };
        check(&built_in::METADATA, &mut metadata, "metadata.", "is an unknown field");
        if let Some(schema) = self.schemas.get(kind) {
            check(&schema.shape, &mut content, "", "is not in the CRD's schema");
        } else if !is_stored(object)
            && let Some(schema) = built_in::schema(&kind.api_version, &kind.kind)
        {
            // A stored object's API server may be newer than these schemas.
            check(schema, &mut content, "", &format!("is an unknown field in Kubernetes {}", built_in::RELEASE));
        }
        unknown
    }

    pub fn admit(&self, kind: &Kind, mut object: Value, warnings: &mut Vec<String>) -> Result<Object, String> {
        let id = self.id_of(kind, &object)?;
        let schema = self.schemas.get(kind);
        let mut metadata = object["metadata"].take();
        pointer::drop_nulls(&mut metadata);
        built_in::METADATA.shape(&mut metadata);
        if let Value::Object(fields) = &mut object {
            fields.retain(|name, _| !matches!(name.as_str(), "apiVersion" | "kind" | "metadata"));
        }
        match schema {
            Some(schema) => warnings.extend(schema.apply(&mut object).iter().map(|warning| format!("{id}: {warning}"))),
            None => pointer::drop_nulls(&mut object),
        }
        object["metadata"] = identified(metadata, &id);
        let data: &[&str] = if kind.holds_data() { &["data", "stringData", "binaryData"] } else { &[] };
        let maps = ["labels", "annotations"].map(|name| (format!("metadata.{name}"), &object["metadata"][name]));
        for (path, map) in maps.into_iter().chain(data.iter().map(|name| (name.to_string(), &object[name]))) {
            check_strings(&path, map).map_err(|cause| format!("{id}: {cause}"))?;
        }
        if kind.is("", "Secret") {
            fold_string_data(&mut object).map_err(|cause| format!("{id}: {cause}"))?;
        }
        Object::from_value(&object, kind).map_err(|error| format!("{id}: its metadata is not valid: {error}"))
    }
}

impl Schema {
    fn of(kind: &Kind, crds: &[Value]) -> Option<Self> {
        let crd = crds.iter().find(|crd| crd["metadata"]["name"] == kind.resource())?;
        let version = crd["spec"]["versions"].as_array()?.iter().find(|version| version["name"] == kind.version())?;
        let mut text = version["schema"].get("openAPIV3Schema").filter(|schema| schema.is_object())?.clone();
        if let Some(Value::Array(required)) = text.get_mut("required") {
            required.retain(|name| !matches!(name.as_str(), Some("apiVersion" | "kind" | "metadata")));
        }
        Some(Self { shape: StatusSchema::new(text.clone()), validator: jsonschema::draft4::new(&text).ok(), text })
    }

    /// A value that the schema refuses is only warned of: an object stored under an earlier schema reaches a plugin too.
    fn apply(&self, content: &mut Value) -> Vec<String> {
        drop_nulls_unless_allowed(&self.text, content);
        self.shape.shape(content);
        // A status in a file is usually partial, and the validator does not know `nullable`.
        let mut checked = content.clone();
        pointer::remove(&mut checked, "/status");
        pointer::drop_nulls(&mut checked);
        let refused = self.validator.iter().flat_map(|validator| validator.iter_errors(&checked)).map(|error| {
            format!("a cluster would refuse it: {}: {}", error.instance_path(), cut(&error.to_string(), 200))
        });
        refused.collect()
    }
}

/// Whether the object comes from an API server.
pub(super) fn is_stored(object: &Value) -> bool {
    object["metadata"]["uid"].is_string() && object["metadata"]["resourceVersion"].is_string()
}

fn drop_nulls_unless_allowed(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let Some(inner) = schema["properties"].get(name).or(schema.get("additionalProperties")) else {
                return !field.is_null() || schema["x-kubernetes-preserve-unknown-fields"] == true;
            };
            drop_nulls_unless_allowed(inner, field);
            !field.is_null() || inner["nullable"] == true
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls_unless_allowed(&schema["items"], item)),
        _ => {}
    }
}

/// The same object always gets the same UID, so that output can be compared and fed back in.
fn identified(mut metadata: Value, id: &Id) -> Value {
    let hash = sha256_hex(String::from(id.clone()).as_bytes());
    let uid = [&hash[..8], &hash[8..12], &hash[12..16], &hash[16..20], &hash[20..32]].join("-");
    for (name, default) in [("uid", uid.as_str()), ("resourceVersion", "100"), ("creationTimestamp", DEFAULT_TIME)] {
        if metadata[name].as_str().is_none_or(str::is_empty) {
            metadata[name] = default.into();
        }
    }
    if !id.group.is_empty() && metadata["generation"].is_null() {
        metadata["generation"] = 1.into();
    }
    metadata["namespace"] = json!(id.key.namespace());
    metadata
}

fn not_text(path: &str, value: &Value) -> String {
    let what = match value {
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        _ => "a list or a map",
    };
    format!("{path} must be a string but reads as {what}; put it in quotes")
}

fn check_strings(path: &str, map: &Value) -> Result<(), String> {
    match map {
        Value::Null => Ok(()),
        Value::Object(fields) => match fields.iter().find(|(_, value)| !value.is_string()) {
            Some((name, value)) => Err(not_text(&field_path(path, name), value)),
            None => Ok(()),
        },
        _ => Err(format!("{path} must be a map of strings")),
    }
}

fn fold_string_data(secret: &mut Value) -> Result<(), String> {
    let mut data = Map::new();
    for (name, value) in secret["data"].as_object().into_iter().flatten() {
        let encoded = value.as_str().unwrap_or_default().replace(['\r', '\n'], "");
        if BASE64_STANDARD.decode(&encoded).is_err() {
            return Err(format!("{} is not base64; encode it, or move it to stringData", field_path("data", name)));
        }
        data.insert(name.clone(), encoded.into());
    }
    for (name, text) in secret["stringData"].as_object().into_iter().flatten() {
        data.insert(name.clone(), BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into());
    }
    pointer::remove(secret, "/stringData");
    if !data.is_empty() {
        secret["data"] = data.into();
    }
    if secret["type"].is_null() {
        secret["type"] = "Opaque".into();
    }
    Ok(())
}
