//! Finds the fields that a CRD hides from a plugin, and those that a takeover removes from a child.

use serde_json::Value;

/// The paths that `known`, a plugin's own CRD, describes at this version and that the `live` CRD prunes.
pub fn hidden_fields(known: &Value, live: &Value, version: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let Some(known) = schema_at(known, version) else { return paths };
    // Without a webhook, conversion changes only `apiVersion`, so every object also meets the storage version's schema.
    let converts = live["spec"]["conversion"]["strategy"] == "Webhook";
    for entry in live["spec"]["versions"].as_array().into_iter().flatten() {
        if (entry["name"] == version || (entry["storage"] == true && !converts))
            && let Some(live) = entry["schema"].get("openAPIV3Schema")
        {
            compare_schemas(known, live, "", &mut paths);
        }
    }
    paths.sort();
    paths.dedup();
    paths
}

fn schema_at<'a>(crd: &'a Value, version: &str) -> Option<&'a Value> {
    let entry = crd["spec"]["versions"].as_array()?.iter().find(|entry| entry["name"] == version)?;
    entry["schema"].get("openAPIV3Schema")
}

fn keeps_unknown_fields(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

fn map_values(schema: &Value) -> Option<&Value> {
    schema.get("additionalProperties").filter(|values| values.is_object())
}

fn compare_schemas(known: &Value, live: &Value, path: &str, paths: &mut Vec<String>) {
    let has_type_fields = path.is_empty() || live["x-kubernetes-embedded-resource"] == true;
    for (name, field) in known["properties"].as_object().into_iter().flatten() {
        if has_type_fields && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) {
            continue;
        }
        let path = format!("{path}.{name}");
        match live["properties"].get(name).or(map_values(live)) {
            Some(live) => compare_schemas(field, live, &path, paths),
            None if keeps_unknown_fields(live) => {}
            None => paths.push(path),
        }
    }
    if let (Some(known), Some(live)) = (known.get("items"), live.get("items")) {
        compare_schemas(known, live, &format!("{path}[]"), paths);
    }
    let takes_any_key = |schema: &Value| keeps_unknown_fields(schema) || map_values(schema).is_some();
    if let (Some(known), Some(live)) = (map_values(known), map_values(live)) {
        compare_schemas(known, live, &format!("{path}.*"), paths);
    } else if takes_any_key(known) && !takes_any_key(live) {
        paths.push(format!("{path}.*"));
    }
}

/// The paths that have a value in `before` and none in `after`. They hold no value, except for the names of list items.
pub fn removed_fields(before: &Value, after: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    compare_values(before, after, "", &mut paths);
    paths
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

fn compare_values(before: &Value, after: &Value, path: &str, paths: &mut Vec<String>) {
    if is_empty(before) || [".status", ".metadata.managedFields", ".metadata.ownerReferences"].contains(&path) {
        return;
    }
    match (before, after) {
        (_, Value::Null) => paths.push(path.to_owned()),
        (Value::Object(fields), _) => {
            for (name, field) in fields {
                compare_values(field, &after[name], &format!("{path}.{name}"), paths);
            }
        }
        (Value::Array(items), Value::Array(remaining)) => {
            for (index, item) in items.iter().enumerate().filter(|(_, item)| !remaining.contains(item)) {
                let (label, counterpart) = match item["name"].as_str() {
                    Some(name) => (name.to_owned(), remaining.iter().find(|other| other["name"] == name)),
                    // An item without a name was edited if the one in its position is new.
                    None => (index.to_string(), remaining.get(index).filter(|other| !items.contains(other))),
                };
                compare_values(item, counterpart.unwrap_or(&Value::Null), &format!("{path}[{label}]"), paths);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hidden(known: Value, live: Value) -> Vec<String> {
        let crd = |spec| json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}]}});
        hidden_fields(&crd(known), &crd(live), "v1")
    }

    #[test]
    fn a_field_is_hidden_if_the_live_schema_prunes_it() {
        let list = |name: &str| json!({"properties": {"ports": {"items": {"properties": {name: {}}}}}});
        let map = |values: Value| json!({"additionalProperties": values});
        let open = json!({"x-kubernetes-preserve-unknown-fields": true});
        assert_eq!(hidden(list("port"), list("number")), [".spec.ports[].port"]);
        assert_eq!(hidden(map(list("port")), map(json!({}))), [".spec.*.ports"]);
        assert_eq!(hidden(open.clone(), list("port")), [".spec.*"]);
        assert_eq!(hidden(list("port"), open), [""; 0]);
        assert_eq!(hidden(json!({}), list("port")), [""; 0]);
    }

    #[test]
    fn the_storage_version_hides_a_field_too_unless_a_webhook_converts() {
        let version = |name: &str, storage: bool, field: &str| json!({"name": name, "storage": storage, "schema": {"openAPIV3Schema": {"properties": {field: {}}}}});
        let crd = |versions: &[Value]| json!({"spec": {"versions": versions}});
        let known = crd(&[version("v1", true, "size")]);
        let unused = crd(&[version("v1", true, "size"), version("v2", false, "replicas")]);
        assert_eq!(hidden_fields(&known, &unused, "v1"), [""; 0]);
        let mut stored = crd(&[version("v1", false, "size"), version("v2", true, "replicas")]);
        assert_eq!(hidden_fields(&known, &stored, "v1"), [".size"]);
        stored["spec"]["conversion"] = json!({"strategy": "Webhook"});
        assert_eq!(hidden_fields(&known, &stored, "v1"), [""; 0]);
    }

    #[test]
    fn a_changed_value_or_order_is_no_removal() {
        let before = json!({"a": 1, "empty": {"inner": {}}, "args": ["x", "y"], "env": [{"name": "A", "value": "1"}, {"name": "B"}]});
        let after = json!({"a": 2, "args": ["x", "z"], "env": [{"name": "B"}, {"name": "A", "value": "2"}]});
        assert_eq!(removed_fields(&before, &after), [""; 0]);
    }

    #[test]
    fn a_removal_is_found_inside_a_list_that_is_replaced_whole() {
        let before = json!({"rules": [{"allow": "a", "when": "b"}, {"allow": "c"}], "env": [{"name": "A"}], "size": 0});
        let after = json!({"rules": [{"allow": "a"}], "env": [{"name": "B"}]});
        let mut removed = removed_fields(&before, &after);
        removed.sort();
        assert_eq!(removed, [".env[A]", ".rules[0].when", ".rules[1]", ".size"]);
    }
}
