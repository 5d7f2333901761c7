//! Finds the children that have left the plan.

use std::collections::HashSet;

use windlass_core::{
    abi::error::Error,
    children::{
        desired::{Desired, DesiredChild},
        result::OwnedChild,
    },
    object::{Id, mark::STASH_KEY},
};

use crate::{
    client::context::{Context, Listed},
    heavy,
};

pub(super) struct Observed {
    pub stale: Vec<OwnedChild>,
    /// Objects in which an earlier pass has stored `initial` values.
    pub stashes: Vec<OwnedChild>,
    /// Set if a kind could not be listed, so that there may be more.
    pub error: Option<Error>,
}

/// A planned child is looked up when its turn comes, since the writes before it take time.
pub(super) async fn observe(context: &Context, desired: &Desired) -> Observed {
    for child in &desired.children {
        context.note_secret(&child.kind, || heavy::run(child.options.object.len(), || child.body().to_string().into()));
    }
    let planned: HashSet<&Id> = desired.children.iter().map(DesiredChild::id).collect();
    let Listed { found, error } = context.children(|id| !planned.contains(id)).await;
    let (stashes, stale) = found.into_iter().partition(|child| child.mark.key == STASH_KEY);
    Observed { stale, stashes, error }
}
