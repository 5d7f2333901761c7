//! Makes the fields of an older manager ours, so that our next apply removes those that we do not state.

use serde_json::{Value, json};

use crate::object::{kind::Kind, pointer};

/// Every kubebuilder operator writes as `manager`, so these may be the work of a different program.
const NEVER_TAKEN: [&str; 2] = ["/f:metadata/f:finalizers", "/f:metadata/f:ownerReferences"];
const DATA: [&str; 3] = ["/f:data", "/f:binaryData", "/f:stringData"];

/// The new `managedFields`, or none if the older managers have nothing to give.
pub fn take_fields(kind: &Kind, entries: &[Value], older: &[String], ours: &str) -> Option<Vec<Value>> {
    let protected = NEVER_TAKEN.iter().chain(DATA.iter().filter(|_| kind.holds_data()));
    let mut taken = json!({});
    let mut api_version = None;
    let mut result = Vec::new();
    for mut entry in entries.iter().cloned() {
        let is_older = older.iter().any(|name| entry["manager"] == *name && name != ours);
        if is_older && entry["subresource"].is_null() && entry["fieldsV1"].is_object() {
            let mut fields = entry["fieldsV1"].take();
            for path in protected.clone() {
                if let Some(kept) = fields.pointer(path).cloned() {
                    pointer::put(&mut entry["fieldsV1"], path, kept);
                    pointer::remove(&mut fields, path);
                }
            }
            if fields["f:metadata"] == json!({}) {
                pointer::remove(&mut fields, "/f:metadata");
            }
            unite(&mut taken, fields);
            api_version.get_or_insert_with(|| entry["apiVersion"].clone());
        }
        if !entry["fieldsV1"].is_null() {
            result.push(entry);
        }
    }
    if taken == json!({}) {
        return None;
    }
    give_to(&mut result, ours, &api_version?, taken);
    Some(result)
}

/// Adds fields to the set that a manager has applied.
pub(super) fn give_to(entries: &mut Vec<Value>, manager: &str, api_version: &Value, fields: Value) {
    match entries.iter_mut().find(|entry| entry["manager"] == manager && entry["operation"] == "Apply") {
        Some(entry) => unite(&mut entry["fieldsV1"], fields),
        None => entries.push(json!({
            "manager": manager, "operation": "Apply", "apiVersion": api_version, "fieldsType": "FieldsV1", "fieldsV1": fields,
        })),
    }
}

pub(super) fn unite(set: &mut Value, other: Value) {
    let (Value::Object(set), Value::Object(other)) = (set, other) else { return };
    for (name, node) in other {
        unite(set.entry(name).or_insert_with(|| json!({})), node);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finalizers_owners_and_data_stay_with_the_older_manager() {
        let kept = json!({"f:metadata": {"f:finalizers": {"v:\"x\"": {}}}, "f:data": {"f:key": {}}});
        let mut all = kept.clone();
        all["f:metadata"]["f:labels"] = json!({"f:old": {}});
        let entry = json!({"manager": "manager", "operation": "Update", "apiVersion": "v1", "fieldsV1": all});
        let secret = Kind::new("v1", "Secret", "secrets", true);
        let older = ["manager".to_owned()];

        let entries = take_fields(&secret, &[entry], &older, "windlass/p/c").unwrap();

        assert_eq!(entries[0]["fieldsV1"], kept);
        assert_eq!(entries[1]["fieldsV1"], json!({"f:metadata": {"f:labels": {"f:old": {}}}}));
        assert_eq!(take_fields(&secret, &entries, &older, "windlass/p/c"), None);
    }
}
