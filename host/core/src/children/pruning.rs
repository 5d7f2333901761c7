//! The pruning gate: a stale child stays while a planned child that could be its replacement is not in place.

use serde_json::Value;

use super::{desired::DesiredChild, replacement::allocations, result::OwnedChild};
use crate::{abi::error::Error, object::Kind};

/// A planned child that has failed, or that should exist and does not yet.
pub struct Pending<'a> {
    pub child: &'a DesiredChild,
    pub error: Option<&'a Error>,
}

impl Pending<'_> {
    /// `namespace` is none for a cluster-scoped object, which anything could replace.
    pub fn could_replace(&self, key: Option<&str>, namespace: Option<&str>) -> bool {
        namespace.is_none() || self.child.key().namespace() == namespace || key == Some(&self.child.mark.key)
    }
}

/// Whether the stale child is itself the reason for a failure, so that waiting would never end.
pub fn is_in_the_way(stale: &OwnedChild, pending: &[Pending]) -> bool {
    let mut failures = pending.iter().filter_map(|it| Some((it.child, &it.error?.message)));
    if stale.kind.is("", "Service") {
        return failures.any(|(child, message)| {
            message.contains("already allocated") && {
                let held = allocations(&stale.object.value());
                allocations(&child.body).iter().any(|(_, wanted)| held.iter().any(|(_, held)| held == wanted))
            }
        });
    }
    let has_replacement = pending.iter().any(|it| it.child.kind.same_objects(&stale.kind));
    is_admission(&stale.kind) && !has_replacement && {
        let names = names_in_refusals(stale);
        failures.any(|(_, message)| names.iter().any(|name| message.contains(name)))
    }
}

fn is_admission(kind: &Kind) -> bool {
    kind.group() == "admissionregistration.k8s.io"
}

/// How the API server names a webhook, a policy or a binding when that refuses a request or cannot be reached.
fn names_in_refusals(stale: &OwnedChild) -> Vec<String> {
    let name = stale.object.key.name();
    match stale.object.field("webhooks") {
        Value::Array(webhooks) => webhooks.iter().map(|webhook| format!("webhook {}", webhook["name"])).collect(),
        _ if stale.kind.kind.ends_with("Binding") => vec![format!("binding '{name}'")],
        _ => vec![format!("Policy '{name}'")],
    }
}
