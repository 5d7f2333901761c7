//! How `windlass install --apply` changes objects that exist already.

use serde_json::Value;

use crate::{
    object::pointer,
    webhook::configuration::{NAMESPACE_LABEL, PROJECT_SELECTORS},
};

/// Adds to a role or a binding whatever the live one grants beyond it, and returns whether there was any.
pub fn keep_granted(new: &mut Value, live: &Value) -> bool {
    let mut has_kept = false;
    for field in ["rules", "subjects"] {
        let Some(entries) = new.get_mut(field).and_then(Value::as_array_mut) else { continue };
        for entry in list(&live[field]) {
            if !entries.contains(entry) && !allow_all_of(entries, entry) {
                entries.push(entry.clone());
                has_kept = true;
            }
        }
    }
    has_kept
}

/// Adds to a webhook configuration the hooks that only the live one has, and returns whether there were any.
pub fn keep_hooks(new: &mut Value, live: &Value) -> bool {
    let Some(webhooks) = new.get_mut("webhooks").and_then(Value::as_array_mut) else { return false };
    let before = webhooks.len();
    for webhook in list(&live["webhooks"]) {
        if webhooks.iter().all(|other| other["name"] != webhook["name"]) {
            let mut webhook = webhook.clone();
            pointer::remove(&mut webhook, "/clientConfig/caBundle");
            webhooks.push(webhook);
        }
    }
    webhooks.len() > before
}

/// Keeps the namespaces that an administrator has exempted from each hook, and any other requirement that they added.
pub fn keep_exemptions(new: &mut Value, live: &Value) {
    let recorded = live["metadata"]["annotations"][PROJECT_SELECTORS].as_str().unwrap_or_default();
    let of_project: Value = serde_json::from_str(recorded).unwrap_or_default();
    for webhook in new.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(old) = list(&live["webhooks"]).iter().find(|old| old["name"] == webhook["name"]) else { continue };
        let earlier = &of_project[old["name"].as_str().and_then(|name| name.split('.').next()).unwrap_or_default()];
        let labels_of =
            |entry: &Value| entry["namespaceSelector"]["matchLabels"].as_object().cloned().unwrap_or_default();
        let mut labels = labels_of(old);
        labels.retain(|key, value| earlier["matchLabels"][key] != *value);
        labels.extend(labels_of(webhook));
        let own = list(&webhook["namespaceSelector"]["matchExpressions"]);
        // The list of covered namespaces is the one requirement that follows --namespaces.
        let is_kept = |it: &&Value| !(own.contains(it) || (it["key"] == NAMESPACE_LABEL && it["operator"] == "In"));
        let kept = list(&old["namespaceSelector"]["matchExpressions"]).iter().filter(is_kept);
        let kept = kept.filter(|it| !list(&earlier["matchExpressions"]).contains(it));
        let expressions: Vec<_> = own.iter().chain(kept).cloned().collect();
        let mut selector =
            serde_json::Map::from_iter((!labels.is_empty()).then(|| ("matchLabels".into(), labels.into())));
        selector.extend((!expressions.is_empty()).then(|| ("matchExpressions".into(), expressions.into())));
        if !selector.is_empty() {
            webhook["namespaceSelector"] = selector.into();
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn allow_all_of(rules: &[Value], wanted: &Value) -> bool {
    let allows = |group, resource, verb| {
        rules.iter().any(|rule| {
            list(&rule["apiGroups"]).contains(group)
                && list(&rule["resources"]).contains(resource)
                && list(&rule["verbs"]).contains(verb)
                && (rule["resourceNames"].is_null() || rule["resourceNames"] == wanted["resourceNames"])
        })
    };
    let [groups, resources, verbs] = ["apiGroups", "resources", "verbs"].map(|field| list(&wanted[field]));
    !resources.is_empty()
        && groups.iter().all(|group| resources.iter().all(|it| verbs.iter().all(|verb| allows(group, it, verb))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_exempted_namespace_stays_exempt_and_the_covered_ones_follow_the_new_install() {
        let names =
            |operator: &str, values: &[&str]| json!({"key": NAMESPACE_LABEL, "operator": operator, "values": values});
        let with = |expressions: &[Value]| json!({"webhooks": [{"name": "a", "namespaceSelector": {"matchExpressions": expressions}}]});
        let wanted = with(&[names("In", &["new"]), names("NotIn", &["ops"])]);
        let mut first = wanted.clone();
        keep_exemptions(&mut first, &with(&[names("In", &["old"]), names("NotIn", &["ops", "cni"])]));
        assert_eq!(first, with(&[names("In", &["new"]), names("NotIn", &["ops"]), names("NotIn", &["ops", "cni"])]));
        let mut second = wanted;
        keep_exemptions(&mut second, &first);
        assert_eq!(second, first);
    }

    #[test]
    fn only_rules_that_grant_more_are_kept_and_only_once() {
        let rule = |resources: &[&str]| json!({"apiGroups": [""], "resources": resources, "verbs": ["get"]});
        let wanted = json!({"rules": [rule(&["pods", "services"])]});
        assert!(!keep_granted(&mut wanted.clone(), &json!({"rules": [rule(&["pods"])]})));

        let mut first = wanted.clone();
        assert!(keep_granted(&mut first, &json!({"rules": [rule(&["pods", "secrets"])]})));
        assert_eq!(first["rules"][1], rule(&["pods", "secrets"]));
        let mut second = wanted;
        assert!(keep_granted(&mut second, &first));
        assert_eq!(second, first);
    }
}
