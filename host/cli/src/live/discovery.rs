//! From what a user types for a kind to the kind, by the API server's discovery.

use futures::future::join_all;
use serde_json::Value;
use windlass_cluster::Api;
use windlass_core::{abi::error::Error, object::Kind};

/// Every kind that `typed` may mean, in the server's order of preference. It is a kind, a singular, a plural or a short
/// name, in any case, and may end in `.group` or `.version.group`.
pub async fn resolve_kind(api: &Api, typed: &str) -> Result<Vec<Kind>, Error> {
    let typed = typed.to_lowercase();
    let (name, qualifier) = typed.split_once('.').unwrap_or((&typed, ""));
    let groups = api.get_json("/apis").await?;
    let mut versions = vec!["v1"];
    for group in items(&groups["groups"]) {
        let all = [&group["preferredVersion"]].into_iter().chain(items(&group["versions"]));
        for version in all.filter_map(|version| version["groupVersion"].as_str()) {
            if !versions.contains(&version) {
                versions.push(version);
            }
        }
    }
    versions.retain(|version| is_qualified_by(version, qualifier));
    let path = |version: &str| format!("/{}/{version}", if version.contains('/') { "apis" } else { "api" });
    let lists = join_all(versions.iter().map(|version| async move { api.get_json(&path(version)).await })).await;
    let mut kinds: Vec<Kind> = Vec::new();
    // An aggregated API that is down must not hide the others.
    for (version, list) in versions.iter().zip(lists).filter_map(|(version, list)| Some((version, list.ok()?))) {
        for resource in items(&list["resources"]).filter(|resource| is_called(resource, name)) {
            let text = |field| resource[field].as_str().unwrap_or_default();
            let kind = Kind::new(version, text("kind"), text("name"), resource["namespaced"] == true);
            if !kinds.iter().any(|known| known.same_objects(&kind)) {
                kinds.push(kind);
            }
        }
    }
    if kinds.is_empty() {
        return Err(Error::invalid(format!("the cluster has no kind {typed:?}; `kubectl api-resources` lists them")));
    }
    Ok(kinds)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn is_qualified_by(api_version: &str, qualifier: &str) -> bool {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let starts = |full: String| format!("{full}.").starts_with(&format!("{}.", qualifier.trim_end_matches('.')));
    qualifier.is_empty() || starts(group.to_owned()) || starts(format!("{version}.{group}"))
}

fn is_called(resource: &Value, name: &str) -> bool {
    let names = ["name", "singularName", "kind"].map(|field| &resource[field]);
    let mut names = names.into_iter().chain(items(&resource["shortNames"])).filter_map(Value::as_str);
    let is_subresource = resource["name"].as_str().is_some_and(|plural| plural.contains('/'));
    !is_subresource && !name.is_empty() && names.any(|known| known.eq_ignore_ascii_case(name))
}
