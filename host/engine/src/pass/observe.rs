//! Finds the children that have left the plan.

use std::collections::HashSet;

use windlass_core::{
    children::{
        desired::{Desired, DesiredChild},
        result::OwnedChild,
    },
    object::Id,
};

use crate::client::context::{Context, Listed};

/// A planned child is looked up when its turn comes, since the writes before it take time.
pub(super) async fn observe(context: &Context, desired: &Desired) -> Listed<OwnedChild> {
    for child in &desired.children {
        context.note_secret(&child.kind, || child.body.to_string().into());
    }
    let planned: HashSet<&Id> = desired.children.iter().map(DesiredChild::id).collect();
    context.children(|id| !planned.contains(id)).await
}
