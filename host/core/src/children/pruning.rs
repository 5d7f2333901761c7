//! The pruning gate: a stale child stays while a planned child that could be its replacement is not in place.

use serde_json::Value;

use super::{desired::DesiredChild, replacement::allocations, result::OwnedChild};
use crate::{abi::error::Error, object::Kind};

/// A planned child that should exist, and has failed or is blocked.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Goes,
    GoesFirst,
    Waits,
}

/// One answer for each stale child.
pub fn gate(stale: &[OwnedChild], pending: &[Pending]) -> Vec<Turn> {
    let gate = |child: &OwnedChild| {
        if is_in_the_way(child, pending) {
            Turn::GoesFirst
        } else if pending.iter().any(|it| it.could_replace(Some(&child.mark.key), child.object.key.namespace())) {
            Turn::Waits
        } else {
            Turn::Goes
        }
    };
    let mut gates: Vec<_> = stale.iter().map(gate).collect();
    // A webhook that stays must keep the Service and the Pods that answer it.
    let waiting = stale.iter().zip(&gates).filter(|(child, gate)| **gate == Turn::Waits && is_admission(&child.kind));
    let webhooks =
        waiting.flat_map(|(child, _)| child.object.field("webhooks").as_array().cloned().unwrap_or_default());
    let backends: Vec<Value> =
        webhooks.map(|webhook| webhook["clientConfig"]["service"]["namespace"].clone()).collect();
    for (child, gate) in stale.iter().zip(&mut gates) {
        if *gate == Turn::Goes && child.object.key.namespace().is_some_and(|it| backends.contains(&it.into())) {
            *gate = Turn::Waits;
        }
    }
    gates
}

/// Whether the stale child is itself the reason for a failure, so that waiting would never end.
fn is_in_the_way(stale: &OwnedChild, pending: &[Pending]) -> bool {
    let mut failures = pending.iter().filter_map(|it| Some((it.child, &it.error?.message)));
    if stale.kind.is("", "Service") {
        return failures.any(|(child, message)| {
            message.contains("already allocated") && {
                let held = allocations(&stale.object.value());
                allocations(&child.body()).iter().any(|(_, wanted)| held.iter().any(|(_, held)| held == wanted))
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
