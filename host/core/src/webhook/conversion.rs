//! What the host adds to a converter's answer, and what a conversion loses.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{mutation::origins, versions::Versions};
use crate::{crd::pruning::pruned_fields, object::pointer, plugin::manifest::Manifest};

/// The host writes these, so no version's type has to know them.
const HOST_STATUS: [&str; 2] = ["conditions", "observedGeneration"];

/// Fails, with what the plugin lacks, unless it knows both versions and every field of the object. The cluster's CRD can
/// be ahead of it, and its types would drop what they do not know.
pub fn check_known(manifest: &Manifest, object: &Value, api_version: &str) -> Result<(), String> {
    let wanted = json!({"apiVersion": api_version, "kind": object["kind"]});
    let own = schema_of(manifest, object).filter(|_| schema_of(manifest, &wanted).is_some());
    let mut unknown = pruned_fields(own.ok_or("both versions")?, object);
    unknown
        .retain(|path| !HOST_STATUS.iter().any(|name| path.starts_with(&format!("status.{name}"))) && path != "status");
    unknown.pop_first().map_or(Ok(()), |path| Err(format!("the field {path}")))
}

/// The plugin's own schema for the object's kind and version, if it converts that kind.
pub fn schema_of<'a>(manifest: &'a Manifest, object: &Value) -> Option<&'a Value> {
    manifest.converted_crds().map(Versions).find_map(|crd| Some(crd.schema(crd.of(object)?)))
}

/// Removes the nulls by which types say that a field is not set. Those in free-form data stay.
pub fn drop_unset(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let declared = schema["properties"].get(name);
            drop_unset(field, declared.unwrap_or(&schema["additionalProperties"]));
            !field.is_null() || declared.is_none()
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_unset(item, &schema["items"])),
        _ => {}
    }
}

/// The converted object, or what is wrong with the answer. `schema` is that of `api_version`.
pub fn complete(original: &Value, mut converted: Value, api_version: &str, schema: &Value) -> Result<Value, String> {
    drop_unset(&mut converted, schema);
    if let Some(fields) = converted.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    if !converted.is_object() || converted.get("status").is_some_and(|status| !status.is_object()) {
        return Err("its answer is not an object".into());
    }
    for path in ["/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid"] {
        let stated = converted.pointer(path).filter(|stated| !stated.is_null() && *stated != "");
        // An object with `generateName` is converted for a mutator before it has a name.
        if stated.zip(original.pointer(path)).is_some_and(|(stated, own)| stated != own) {
            return Err(format!("it changed the object's {}, which must stay", path[1..].replace('/', ".")));
        }
    }
    let mut metadata = original["metadata"].clone();
    if let (Some(metadata), Some(stated)) = (metadata.as_object_mut(), converted.get("metadata")) {
        for name in ["labels", "annotations"] {
            match stated.get(name).filter(|map| map.as_object().is_some_and(|map| !map.is_empty())) {
                Some(map) => metadata.insert(name.into(), map.clone()),
                None => metadata.remove(name),
            };
        }
    }
    converted["apiVersion"] = api_version.into();
    converted["kind"] = original["kind"].clone();
    converted["metadata"] = metadata;
    for name in HOST_STATUS {
        if let Some(field) = original["status"].get(name) {
            converted["status"][name] = field.clone();
        }
    }
    Ok(converted)
}

/// The object without `metadata.managedFields`, which no plugin is shown.
pub fn for_plugin(object: &Value) -> String {
    if object["metadata"].get("managedFields").is_none() {
        return object.to_string();
    }
    let mut object = object.clone();
    pointer::remove(&mut object, "/metadata/managedFields");
    object.to_string()
}

/// How a field of an object can be lost.
#[derive(Clone, Copy, PartialEq)]
pub enum Lost {
    Removed,
    RemovedOrChanged,
}

/// The paths, such as `spec.ports[].name`, of what `before` has and `after` lacks. An empty map or list holds nothing.
pub fn lost_fields(before: &Value, after: &Value, how: Lost) -> BTreeSet<String> {
    fn walk(before: &Value, after: Option<&Value>, path: &str, how: Lost, lost: &mut BTreeSet<String>) {
        match (before, after) {
            (Value::Object(fields), _) => {
                for (name, field) in fields {
                    let path = format!("{path}.{name}");
                    walk(field, after.and_then(|after| after.get(name)), path.trim_start_matches('.'), how, lost);
                }
            }
            (Value::Array(items), _) => {
                let after = after.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
                // A mutator may put an item in front of the others.
                let places =
                    if how == Lost::Removed { origins(after, items) } else { (0..items.len()).map(Some).collect() };
                for (item, place) in items.iter().zip(places) {
                    walk(item, place.and_then(|place| after.get(place)), &format!("{path}[]"), how, lost);
                }
            }
            (_, Some(after)) if how == Lost::Removed || is_same(before, after) => {}
            _ => _ = lost.insert(path.into()),
        }
    }
    let mut lost = BTreeSet::new();
    walk(before, Some(after), "", how, &mut lost);
    lost
}

/// 1 and 1.0 are the same to the API server.
fn is_same(one: &Value, other: &Value) -> bool {
    one == other || (one.is_f64() != other.is_f64() && one.as_f64() == other.as_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn original() -> Value {
        json!({
            "apiVersion": "example.com/v1", "kind": "Site",
            "metadata": {"name": "a", "namespace": "n", "uid": "u", "finalizers": ["f"], "labels": {"a": "b"}},
            "spec": {"size": 1}, "status": {"conditions": [{"type": "Ready"}], "observedGeneration": 2},
        })
    }

    #[test]
    fn the_host_carries_over_what_no_type_has_to_know() {
        let schema = json!({"properties": {"spec": {"properties": {"unset": {}, "values": {}}}}});
        let answer = json!({"spec": {"replicas": 1, "unset": null, "values": {"resources": null}}, "status": null});
        let converted = complete(&original(), answer, "example.com/v2", &schema);
        let mut expected = original();
        expected["apiVersion"] = json!("example.com/v2");
        expected["spec"] = json!({"replicas": 1, "values": {"resources": null}});
        assert_eq!(converted, Ok(expected));
    }

    #[test]
    fn a_converter_may_change_annotations_and_never_the_identity() {
        let convert = |answer: Value| complete(&original(), answer, "example.com/v2", &Value::Null);
        let metadata = convert(json!({"metadata": {"annotations": {"k": "v"}}})).unwrap()["metadata"].take();
        assert_eq!((&metadata["annotations"]["k"], &metadata["finalizers"][0]), (&json!("v"), &json!("f")));
        for field in ["name", "namespace", "uid"] {
            assert!(convert(json!({"metadata": {field: "other"}})).unwrap_err().contains(field));
        }
        let nameless = json!({"kind": "Site", "metadata": {"generateName": "a-"}});
        let named = complete(&nameless, json!({"metadata": {"name": "a-"}}), "example.com/v2", &Value::Null);
        assert_eq!(named.unwrap()["metadata"], nameless["metadata"]);
        assert!(convert(json!({"kind": "Other"})).unwrap_err().contains("kind"));
        assert!(convert(json!([])).is_err() && convert(json!({"status": 1})).is_err());
    }

    #[test]
    fn additions_and_empty_containers_are_no_loss() {
        let before = json!({"a": 1, "b": [{"c": 1, "d": 2}], "e": {}, "f": "x", "g": 2, "h": null});
        let after = json!({"b": [{"c": 1}], "f": "y", "g": 2.0, "new": 1});
        assert_eq!(Vec::from_iter(lost_fields(&before, &after, Lost::RemovedOrChanged)), ["a", "b[].d", "f", "h"]);
        assert_eq!(Vec::from_iter(lost_fields(&before, &after, Lost::Removed)), ["a", "b[].d", "h"]);
        let moved =
            lost_fields(&json!([{"name": "a", "x": 1}]), &json!([{"name": "b"}, {"name": "a", "x": 2}]), Lost::Removed);
        assert!(moved.is_empty());
    }
}
