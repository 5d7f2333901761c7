//! Entries of a plan that do something other than keep an object: an eviction, a child that runs once, and a write to a
//! subresource.

use serde_json::{Value, json};

use crate::{
    abi::{
        error::Error,
        plan::{Child, Mode, Subresource},
    },
    object::{Kind, OwnerReference, kind::group_of},
    plugin::{limits::JOURNAL_KEY_BYTES, manifest::Controller},
};

fn require(holds: bool, message: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::invalid(message)) }
}

pub(super) fn check_options(child: &Child, kind: &Kind) -> Result<(), Error> {
    if let Some(token) = &child.once {
        // A child that comes after a failed group is kept, with its options.
        require(matches!(child.mode, Mode::Create | Mode::Keep), "once is only for the mode create; remove it")?;
        require(!child.adopt, "a child that runs once cannot adopt, since the object would not be this run")?;
        let fits = (1..=JOURNAL_KEY_BYTES).contains(&token.len());
        require(
            fits,
            &format!("the token of once must have 1 to {JOURNAL_KEY_BYTES} bytes; use a hash of a longer one"),
        )?;
    }
    require(
        !child.restore || !kind.is("", "Secret"),
        "restore would store the Secret's old values on the parent; use withdraw, or a Secret of the parent's own",
    )?;
    match child.subresource {
        Some(_) if child.mode != Mode::Patch => require(false, "only a patch can write a subresource"),
        Some(Subresource::Status) => require(!child.withdraw, "a status cannot be withdrawn or restored; remove that"),
        Some(Subresource::Scale) => {
            require(child.restore || !child.withdraw, "a scale cannot be withdrawn; use restore")
        }
        None => Ok(()),
    }
}

/// All that an eviction or a subresource takes from the given object, beside its name. None for any other entry.
pub(super) fn content(child: &Child, object: &Value) -> Result<Option<Value>, Error> {
    let states_only = |field: &str| {
        let is_known = |name: &String| ["apiVersion", "kind", "metadata", field].contains(&name.as_str());
        let is_identity = |name: &String| name == "name" || name == "namespace";
        object.as_object().is_some_and(|fields| fields.keys().all(is_known))
            && object["metadata"].as_object().is_some_and(|fields| fields.keys().all(is_identity))
    };
    Ok(Some(match (child.mode, child.subresource) {
        (Mode::Evict, _) => {
            let uid = &object["metadata"]["uid"];
            let remedy = "an eviction needs metadata.uid, so that it happens once; give the Pod as it was read";
            require(uid.as_str().is_some_and(|uid| !uid.is_empty()), remedy)?;
            json!({"metadata": {"uid": uid}})
        }
        (_, Some(Subresource::Status)) => {
            let remedy = "a patch of the status must state the object's name and its status, and nothing else";
            require(states_only("status") && object["status"].is_object(), remedy)?;
            json!({"status": object["status"]})
        }
        (_, Some(Subresource::Scale)) => {
            let replicas = object["spec"]["replicas"].as_i64().filter(|count| (0..=i32::MAX.into()).contains(count));
            let spec = json!({"replicas": replicas});
            let remedy =
                "a patch of the scale must state the object's name and spec.replicas, from 0 up, and nothing else";
            require(states_only("spec") && replicas.is_some() && object["spec"] == spec, remedy)?;
            json!({"spec": spec})
        }
        (_, None) => return Ok(None),
    }))
}

/// Whether a live status has all that a patch states. Others may add to a list whose items have a `type` or a `name`.
pub fn status_holds(live: &Value, wanted: &Value) -> bool {
    let is_keyed = |item: &Value| item.get("type").or(item.get("name")).is_some();
    match (live, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, field)| status_holds(&live[name], field)),
        (Value::Array(live), Value::Array(items)) if !items.is_empty() && items.iter().all(is_keyed) => {
            items.iter().all(|item| live.iter().any(|live| status_holds(live, item)))
        }
        (Value::Number(live), Value::Number(wanted)) => live.as_f64() == wanted.as_f64(),
        _ => live == wanted,
    }
}

/// The kinds that Kubernetes puts between a workload and its Pods.
pub fn intermediate_kinds() -> [Kind; 2] {
    [Kind::new("apps/v1", "ReplicaSet", "replicasets", true), Kind::new("batch/v1", "Job", "jobs", true)]
}

/// The kind that an owner reference names, if the controller may read it.
pub fn owner_kind(controller: &Controller, reference: &OwnerReference) -> Option<Kind> {
    let declared = controller.grants().map(|grant| grant.resource.clone());
    declared.chain(intermediate_kinds()).find(|kind| kind.is(group_of(&reference.api_version), &reference.kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_holds_among_others_conditions_but_not_in_a_longer_plain_list() {
        let live =
            json!({"conditions": [{"type": "A", "status": "True"}, {"type": "B", "status": "False"}], "ips": [1, 2]});
        assert!(status_holds(&live, &json!({"conditions": [{"type": "B", "status": "False"}], "ips": [1, 2]})));
        assert!(!status_holds(&live, &json!({"conditions": [{"type": "B", "status": "True"}]})));
        assert!(!status_holds(&live, &json!({"ips": [1]})));
    }
}
