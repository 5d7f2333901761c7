//! What a pass means by each write. A new kind of write starts as a variant here.

use serde_json::{Value, json};

use super::decide::DeleteReason;
use crate::object::{
    Kind, Object, mark,
    owner::Owner,
    pointer, quick_hash,
    write::{ONLY_IF_ABSENT, Propagation, Write},
};

#[derive(Clone, Debug)]
pub enum Op {
    /// Creates a child by server-side apply. It is refused if the name is taken.
    Create {
        body: Value,
    },
    /// Creates a child that is never updated.
    Post {
        body: Value,
    },
    /// Applies a child that exists. With `may_replace`, a refusal can lead to `Replace`.
    Update {
        body: Value,
        may_replace: bool,
    },
    /// An apply of no field, which gives `managedFields` to an object that has none.
    StartTracking {
        body: Value,
    },
    /// A merge patch for a change that server-side apply cannot make. An `Update` follows it.
    Repair {
        patch: Value,
    },
    /// Sets `managedFields`, and changes no value. The next `Update` removes the fields that it takes and does not state.
    TakeFields {
        /// Whether fields that the plugin has never stated are among them, by the option `takeFieldsFrom`.
        takeover: bool,
        entries: Vec<Value>,
        resource_version: String,
    },
    /// A merge patch that sets a child's mark, label and owner reference.
    Mark {
        patch: Value,
    },
    /// Applies fields to an object that belongs to someone else.
    Patch {
        body: Value,
        withdraw: bool,
    },
    /// Removes the fields of the `Patch` that had this value of `withdraw`.
    Withdraw {
        identity: Value,
        withdraw: bool,
    },
    /// A merge patch that puts back the values which a `Patch` has replaced.
    Restore {
        patch: Value,
    },
    /// Applies fields to the status of an object other than the parent.
    PatchStatus {
        body: Value,
    },
    Scale {
        replicas: i64,
        resource_version: String,
    },
    Evict {
        uid: String,
    },
    /// Deletes a child so that it can be created again.
    Replace {
        preconditions: Preconditions,
        propagation: Propagation,
    },
    Delete {
        preconditions: Preconditions,
        reason: DeleteReason,
    },
    /// A merge patch of the parent.
    AddFinalizer {
        patch: Value,
    },
    /// A merge patch of the parent.
    RemoveFinalizers {
        patch: Value,
    },
    /// A merge patch that renews the parent's witness of an orphaning, and changes no value.
    Witness {
        patch: Value,
    },
    /// A merge patch of the host's own annotation on the parent.
    Annotate {
        patch: Value,
    },
    /// A merge patch of the journal on the parent. `begins` is the key of an outside create that is to follow.
    Journal {
        patch: Value,
        begins: Option<String>,
    },
    Status {
        status: Value,
        resource_version: String,
    },
}

/// Limits a deletion to the very state of the object that was checked.
#[derive(Clone, Debug)]
pub struct Preconditions {
    uid: String,
    resource_version: String,
}

impl Preconditions {
    pub fn of(object: &Object) -> Self {
        Self { uid: object.meta().uid.clone(), resource_version: object.meta().resource_version.clone() }
    }

    fn delete(self, propagation: Propagation) -> Write {
        Write::Delete { uid: self.uid, resource_version: self.resource_version, propagation }
    }
}

impl Op {
    pub fn withdraw(kind: &Kind, object: &Object, withdraw: bool) -> Self {
        let metadata = json!({"name": object.key.name(), "uid": object.meta().uid});
        let identity = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata});
        Self::Withdraw { identity, withdraw }
    }

    /// A hash of what the plan asks for, without preconditions and `initial` values. It is for previews to compare.
    pub fn content_hash(&self) -> Option<u64> {
        Some(match self {
            // The mark has a hash of all that is enforced.
            Self::Create { body } | Self::Post { body } | Self::Update { body, .. } | Self::Mark { patch: body } => {
                quick_hash(&body["metadata"]["annotations"][mark::ANNOTATION])
            }
            Self::Patch { body, .. } | Self::PatchStatus { body } => {
                let mut stated = body.clone();
                pointer::remove(&mut stated, "/metadata/uid");
                pointer::remove(&mut stated, "/metadata/resourceVersion");
                quick_hash(stated)
            }
            Self::Scale { replicas, .. } => quick_hash(replicas),
            Self::Withdraw { .. } | Self::Restore { .. } => quick_hash(std::mem::discriminant(self)),
            _ => return None,
        })
    }

    /// The request that carries it out.
    pub fn into_write(self, owner: &Owner) -> Write {
        let manager = owner.manager();
        match self {
            Self::Create { mut body } => {
                body["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into();
                Write::Apply { body, manager }
            }
            Self::Post { body } => Write::Post { body, manager },
            Self::Update { body, .. } | Self::StartTracking { body } => Write::Apply { body, manager },
            Self::Repair { patch } => Write::Merge { body: patch, manager: owner.repair_manager() },
            Self::TakeFields { entries, resource_version, .. } => {
                let body = json!({"metadata": {"resourceVersion": resource_version, "managedFields": entries}});
                Write::Merge { body, manager }
            }
            Self::Witness { patch }
            | Self::Annotate { patch }
            | Self::Journal { patch, .. }
            | Self::Mark { patch }
            | Self::AddFinalizer { patch }
            | Self::RemoveFinalizers { patch } => Write::Merge { body: patch, manager },
            Self::Patch { body, withdraw } | Self::Withdraw { identity: body, withdraw } => {
                Write::Apply { body, manager: owner.patch_manager(withdraw) }
            }
            Self::Restore { patch } => Write::Merge { body: patch, manager: format!("{manager}/restore") },
            Self::PatchStatus { body } => Write::ApplyStatus { body, manager: owner.patch_manager(false) },
            Self::Scale { replicas, resource_version } => {
                Write::Scale { replicas, resource_version, manager: owner.patch_manager(false) }
            }
            Self::Evict { uid } => Write::Evict { uid },
            Self::Replace { preconditions, propagation } => preconditions.delete(propagation),
            Self::Delete { preconditions, .. } => preconditions.delete(Propagation::Background),
            Self::Status { status, resource_version } => Write::Status { status, resource_version, manager },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_of_a_write_is_what_its_plan_enforces() {
        let body = |mark: &str, initial: &str| json!({"metadata": {"annotations": {mark::ANNOTATION: mark}}, "data": {"password": initial}});
        let create = |body| Op::Create { body }.content_hash();
        assert_eq!(create(body("one plan", "random")), create(body("one plan", "other")));
        assert_ne!(create(body("one plan", "random")), create(body("another", "random")));

        let patch = |version: &str, value: &str| {
            let body = json!({"metadata": {"resourceVersion": version}, "data": {"a": value}});
            Op::Patch { body, withdraw: true }.content_hash()
        };
        assert_eq!(patch("1", "x"), patch("2", "x"));
        assert_ne!(patch("1", "x"), patch("1", "y"));
        assert!(Op::Withdraw { identity: Value::Null, withdraw: true }.content_hash().is_some());
    }
}
