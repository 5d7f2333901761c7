//! What stored objects would lose if their CRD were replaced. It follows the API server's pruning of unknown fields.

use std::collections::BTreeSet;

use serde_json::Value;

/// The objects that the live CRD serves as `version`, and a schema of the new CRD that they will pass through.
pub struct Comparison<'a> {
    pub version: &'a str,
    pub schemas: Vec<&'a Value>,
}

fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    crd["spec"]["versions"].as_array().into_iter().flatten()
}

/// Versions in which objects may be stored, and which the new CRD lacks.
pub fn dropped_stored_versions<'a>(live: &'a Value, new: &Value) -> Vec<&'a str> {
    let stored = live["status"]["storedVersions"].as_array().into_iter().flatten().filter_map(Value::as_str);
    stored.filter(|name| versions(new).all(|version| version["name"] != *name)).collect()
}

/// One for each served version whose objects would meet a schema other than their own.
pub fn comparisons<'a>(live: &'a Value, new: &'a Value) -> Vec<Comparison<'a>> {
    // Without a webhook, conversion changes only `apiVersion`, so every object also meets the storage version's schema.
    let converts = [live, new].iter().any(|crd| crd["spec"]["conversion"]["strategy"] == "Webhook");
    let mut comparisons = Vec::new();
    for served in versions(live).filter(|version| version["served"] == true) {
        let met = versions(new).filter(|it| it["name"] == served["name"] || (it["storage"] == true && !converts));
        let changed = met.filter(|version| version["schema"] != served["schema"]);
        let schemas: Vec<_> = changed.map(|version| &version["schema"]["openAPIV3Schema"]).collect();
        if !schemas.is_empty() {
            comparisons.push(Comparison { version: served["name"].as_str().unwrap_or_default(), schemas });
        }
    }
    comparisons
}

/// The paths, such as `spec.ports[].name`, of the object's fields that the schema does not keep. The key of a map is
/// written `*`.
pub fn pruned_fields(schema: &Value, object: &Value) -> BTreeSet<String> {
    prune(schema, &mut object.clone())
}

/// Removes those fields, and returns their paths.
pub fn prune(schema: &Value, object: &mut Value) -> BTreeSet<String> {
    let mut pruned = BTreeSet::new();
    walk(schema, object, "", false, &mut pruned);
    pruned
}

/// `preserved` is inherited by the items of a list, and by nothing else.
fn walk(schema: &Value, value: &mut Value, path: &str, preserved: bool, pruned: &mut BTreeSet<String>) {
    let preserved = preserved || schema["x-kubernetes-preserve-unknown-fields"] == true;
    let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match value {
        Value::Array(items) => {
            for item in items {
                walk(&schema["items"], item, &format!("{path}[]"), preserved, pruned);
            }
        }
        Value::Object(fields) => {
            fields.retain(|name, inner| {
                if inner.is_null() || (is_resource && matches!(name.as_str(), "apiVersion" | "kind" | "metadata")) {
                    return true;
                }
                if let Some(property) = schema["properties"].get(name) {
                    walk(property, inner, &below(name), false, pruned);
                } else if let Some(values) = schema.get("additionalProperties") {
                    walk(values, inner, &below("*"), false, pruned);
                } else if !preserved {
                    pruned.insert(below(name));
                    return false;
                }
                true
            });
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(versions: &[(&str, bool, &str)]) -> Value {
        let version = |(name, storage, field): &(&str, bool, &str)| {
            let schema = json!({"openAPIV3Schema": {"properties": {*field: {}}}});
            json!({"name": name, "served": true, "storage": storage, "schema": schema})
        };
        json!({"spec": {"versions": Vec::from_iter(versions.iter().map(version))}, "status": {"storedVersions": ["v1"]}})
    }

    #[test]
    fn objects_meet_the_new_storage_version_unless_a_webhook_converts_them() {
        let live = crd(&[("v1", true, "size")]);
        assert!(comparisons(&live, &live).is_empty());

        let mut new = crd(&[("v1", false, "size"), ("v2", true, "replicas")]);
        let [Comparison { version: "v1", schemas }] = &comparisons(&live, &new)[..] else { panic!() };
        assert_eq!(pruned_fields(schemas[0], &json!({"kind": "Site", "size": 1})), ["size".to_owned()].into());

        new["spec"]["conversion"] = json!({"strategy": "Webhook"});
        assert!(comparisons(&live, &new).is_empty());
        assert!(dropped_stored_versions(&live, &new).is_empty());
        assert_eq!(dropped_stored_versions(&live, &crd(&[("v2", true, "size")])), ["v1"]);
    }
}
