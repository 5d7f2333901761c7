//! What the host adds to a converter's answer, and what a conversion loses.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{mutation::without_nulls, versions::Versions};
use crate::{object::pointer, plugin::manifest::Manifest};

/// The host writes these, so no version's type has to know them.
const HOST_STATUS: [&str; 2] = ["conditions", "observedGeneration"];

/// Whether the plugin knows both the object's version and the wanted one.
pub fn can_convert(manifest: &Manifest, object: &Value, api_version: &str) -> bool {
    let wanted = json!({"apiVersion": api_version, "kind": object["kind"]});
    manifest.converted_crds().map(Versions).any(|crd| crd.of(object).is_some() && crd.of(&wanted).is_some())
}

/// The converted object, or what is wrong with the answer.
pub fn complete(original: &Value, answer: &Value, api_version: &str) -> Result<Value, String> {
    let mut converted = without_nulls(answer);
    if !converted.is_object() || converted.get("status").is_some_and(|status| !status.is_object()) {
        return Err("its answer is not an object".into());
    }
    for path in ["/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid"] {
        let stated = converted.pointer(path).filter(|stated| *stated != "");
        if stated.is_some_and(|stated| Some(stated) != original.pointer(path)) {
            return Err(format!("it changed the object's {}, which must stay", path[1..].replace('/', ".")));
        }
    }
    let mut metadata = original["metadata"].clone();
    if let (Some(metadata), Some(stated)) = (metadata.as_object_mut(), converted.get("metadata")) {
        for name in ["labels", "annotations"] {
            match stated.get(name).filter(|map| **map != json!({})) {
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
    fn walk(before: &Value, after: &Value, path: &str, how: Lost, lost: &mut BTreeSet<String>) {
        match before {
            Value::Null => {}
            Value::Object(fields) => {
                for (name, field) in fields {
                    walk(field, &after[name], format!("{path}.{name}").trim_start_matches('.'), how, lost);
                }
            }
            // A mutator may put an item in front of the others.
            Value::Array(items) if how == Lost::Removed => {
                if after.as_array().map_or(0, Vec::len) < items.len() {
                    lost.insert(format!("{path}[]"));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    walk(item, &after[index], &format!("{path}[]"), how, lost);
                }
            }
            // 1 and 1.0 are the same to the API server.
            Value::Number(number) if number.is_f64() != after.is_f64() && number.as_f64() == after.as_f64() => {}
            _ if after.is_null() || (how == Lost::RemovedOrChanged && before != after) => _ = lost.insert(path.into()),
            _ => {}
        }
    }
    let mut lost = BTreeSet::new();
    walk(before, after, "", how, &mut lost);
    lost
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
        let converted = complete(&original(), &json!({"spec": {"replicas": 1}, "status": null}), "example.com/v2");
        let mut expected = original();
        expected["apiVersion"] = json!("example.com/v2");
        expected["spec"] = json!({"replicas": 1});
        assert_eq!(converted, Ok(expected));
    }

    #[test]
    fn a_converter_may_change_annotations_and_never_the_identity() {
        let convert = |answer: Value| complete(&original(), &answer, "example.com/v2");
        let metadata = convert(json!({"metadata": {"annotations": {"k": "v"}}})).unwrap()["metadata"].take();
        assert_eq!((&metadata["annotations"]["k"], &metadata["finalizers"][0]), (&json!("v"), &json!("f")));
        for field in ["name", "namespace", "uid"] {
            assert!(convert(json!({"metadata": {field: "other"}})).unwrap_err().contains(field));
        }
        assert!(convert(json!({"kind": "Other"})).unwrap_err().contains("kind"));
        assert!(convert(json!([])).is_err() && convert(json!({"status": 1})).is_err());
    }

    #[test]
    fn additions_and_empty_containers_are_no_loss() {
        let before = json!({"a": 1, "b": [{"c": 1, "d": 2}], "e": {}, "f": "x", "g": 2});
        let after = json!({"b": [{"c": 1}], "f": "y", "g": 2.0, "new": 1});
        assert_eq!(Vec::from_iter(lost_fields(&before, &after, Lost::RemovedOrChanged)), ["a", "b[].d", "f"]);
        assert_eq!(Vec::from_iter(lost_fields(&before, &after, Lost::Removed)), ["a"]);
    }
}
