//! The journal's entry for what a patch with the option `restore` has replaced.
//!
//! A field is named by its way through the patch manager's `fieldsV1`, so list items are found by the server's own keys.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    abi::plan::Subresource,
    object::{Id, Object, diff::merge_patch, field_set::names_item},
    plugin::{
        manifest::{Controller, Grant},
        scope::PassScope,
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OldValues {
    pub object: Id,
    pub uid: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<OldField>,
    /// For a scale: the replicas before it, and those that it set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<(i64, i64)>,
    /// What an earlier scale of this parent has set, which is still there if the latest did not land.
    #[serde(default, rename = "setBefore", skip_serializing_if = "Option::is_none")]
    set_before: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OldField {
    path: Vec<String>,
    /// Null if the patch added the field, which its withdrawal then removes.
    value: Value,
}

impl OldValues {
    pub fn key(object: &Id, subresource: Option<Subresource>) -> String {
        format!("{}:{}", subresource.map_or("patch", Subresource::name), String::from(object.clone()))
    }

    pub fn subresource(&self) -> Option<Subresource> {
        self.replicas.map(|_| Subresource::Scale)
    }

    /// For an apply by `manager` that turns `before` into `after`. Each field keeps the first value that was replaced.
    pub fn of_patch(stored: Option<&Self>, object: &Id, before: &Object, after: &Object, manager: &str) -> Self {
        let uid = before.meta().uid.clone();
        let (old, new) = (before.value(), after.value());
        let patched = owned_paths(before, manager);
        let fields = owned_paths(after, manager).into_iter().filter_map(|path| {
            let value = at(&old, &path).cloned().unwrap_or_default();
            let changes = value != at(&new, &path).cloned().unwrap_or_default();
            // A new UID with a value of the patch's is a restore from backup, and with another value a new object.
            let earlier = stored.filter(|stored| stored.uid == uid || !changes || patched.contains(&path));
            let earlier = earlier.and_then(|stored| stored.fields.iter().find(|field| field.path == path));
            earlier.cloned().or(changes.then_some(OldField { path, value }))
        });
        Self { object: object.clone(), fields: fields.collect(), uid, replicas: None, set_before: None }
    }

    pub fn of_scale(stored: Option<&Self>, object: &Id, live: &Object, from: i64, to: i64) -> Self {
        let uid = live.meta().uid.clone();
        let set_before = stored.is_some_and(|stored| stored.has_set(from)).then_some(from);
        let earlier = stored.filter(|stored| stored.uid == uid || set_before.is_some()).and_then(|it| it.replicas);
        let replicas = Some((earlier.map_or(from, |it| it.0), to));
        Self { object: object.clone(), uid, fields: Vec::new(), replicas, set_before }
    }

    fn has_set(&self, replicas: i64) -> bool {
        self.replicas.is_some_and(|(_, set)| set == replicas) || self.set_before == Some(replicas)
    }

    /// The replicas to put back, if any. Whoever has scaled it since knows better.
    pub fn scale_back(&self, present: i64) -> Option<i64> {
        self.replicas.map(|(old, _)| old).filter(|old| *old != present && self.has_set(present))
    }

    /// The grant under which the values can be put back.
    pub fn grant<'a>(&self, controller: &'a Controller, scope: &PassScope) -> Option<&'a Grant> {
        let Id { group, kind, key } = &self.object;
        controller.patches.iter().find(|grant| {
            let is_same = grant.resource.is(group, kind) && grant.subresource == self.subresource();
            is_same && scope.covers(grant, key.namespace())
        })
    }

    /// The fields to put back on `live`. One that someone has changed since is theirs, and is left out.
    pub fn still_patched(&self, live: &Object, manager: &str) -> Vec<OldField> {
        let owned = owned_paths(live, manager);
        self.fields.iter().filter(|field| !field.value.is_null() && owned.contains(&field.path)).cloned().collect()
    }

    pub fn has(&self, field: &OldField) -> bool {
        self.fields.iter().any(|other| other.path == field.path)
    }
}

impl OldField {
    /// A merge patch for this state of the object, or none if it has these values.
    pub fn patch(fields: &[Self], live: &Object) -> Option<Value> {
        let old = live.value();
        let mut new = old.clone();
        for field in fields {
            put(&mut new, &field.path, &field.value);
        }
        let mut patch = (new != old).then(|| merge_patch(&old, &new))?;
        patch["metadata"]["resourceVersion"] = live.meta().resource_version.as_str().into();
        Some(patch)
    }
}

fn owned_paths(object: &Object, manager: &str) -> Vec<Vec<String>> {
    fn walk(node: &Value, path: &mut Vec<String>, paths: &mut Vec<Vec<String>>) {
        for (member, inner) in node.as_object().into_iter().flatten().filter(|(member, _)| *member != ".") {
            path.push(member.clone());
            if member.starts_with("f:") && inner.as_object().is_some_and(|inner| inner.is_empty()) {
                paths.push(path.clone());
            }
            walk(inner, path, paths);
            path.pop();
        }
    }
    let set = object.applied_by(manager).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut paths = Vec::new();
    walk(&set, &mut Vec::new(), &mut paths);
    paths
}

fn at<'a>(value: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, member| match member.strip_prefix("f:") {
        Some(name) => value.get(name),
        None => value.as_array()?.iter().find(|item| names_item(member, item)),
    })
}

/// Does nothing if a list item on the way has gone.
fn put(target: &mut Value, path: &[String], value: &Value) {
    let place = path.iter().try_fold(target, |place, member| match member.strip_prefix("f:") {
        Some(name) if place.is_object() || place.is_null() => Some(&mut place[name]),
        Some(_) => None,
        None => place.as_array_mut()?.iter_mut().find(|item| names_item(member, item)),
    });
    if let Some(place) = place {
        value.clone_into(place);
    }
}
