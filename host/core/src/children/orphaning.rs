//! Tells whether a parent was deleted with `--cascade=orphan`, even if no host was running at the time.
//!
//! The API server adds the finalizer `orphan` to such a parent, and the garbage collector removes it again moments later.
//! A patch that removes a field also removes it from every entry of `managedFields`. So, together with its own finalizer,
//! the host gives the parent an entry that claims `orphan` in advance: the *witness*. If that claim has gone, the finalizer
//! has come and gone. No other kind of deletion touches it.

use serde_json::{Value, json};

use crate::object::{Object, owner::Owner};

const ORPHAN: &str = r#"v:"orphan""#;
/// Keeps the entry in existence, so that a lost claim differs from a restore that dropped the whole entry.
const PLACEHOLDER: &str = r#"v:"windlass.dev/witness""#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Witness {
    Missing,
    Intact,
    /// The finalizer `orphan` has been removed since the witness was written.
    Tripped,
}

pub fn witness(owner: &Owner, parent: &Object) -> Witness {
    let fields: Value = parent
        .applied_by(&owner.witness_manager())
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let claimed = &fields["f:metadata"]["f:finalizers"];
    match (claimed.get(PLACEHOLDER), claimed.get(ORPHAN)) {
        (None, _) => Witness::Missing,
        (Some(_), Some(_)) => Witness::Intact,
        (Some(_), None) => Witness::Tripped,
    }
}

pub fn without_witness(owner: &Owner, mut managed_fields: Vec<Value>) -> Vec<Value> {
    let manager = owner.witness_manager();
    managed_fields.retain(|entry| entry["manager"] != manager);
    managed_fields
}

/// The operation is `Apply`, because the API server merges old `Update` entries into one.
pub fn with_witness(owner: &Owner, managed_fields: Vec<Value>) -> Vec<Value> {
    let mut entries = without_witness(owner, managed_fields);
    entries.push(json!({
        "manager": owner.witness_manager(),
        "operation": "Apply",
        "apiVersion": owner.reference.api_version,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:metadata": {"f:finalizers": {ORPHAN: {}, PLACEHOLDER: {}}}},
    }));
    entries
}

/// For a parent with no witness: what a live child that was written with an owner reference shows, if anything.
pub fn shown_by_child(owner: &Owner, child: &Object) -> Option<bool> {
    let meta = child.meta();
    if meta.controller().is_some() {
        return Some(false);
    }
    // Foreground deletion also strips the reference from a child with a second owner. A restore strips it too, along
    // with our managed fields.
    (meta.owner_references.is_empty() && child.has_manager(&owner.manager())).then_some(true)
}
