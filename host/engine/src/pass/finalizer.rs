//! The host's finalizer on a parent.

use windlass_core::{abi::plan::Lifetime, children::op::Op, object::Object};

use super::{error::StepResult, parent::Pass, state::ParentState};
use crate::client::context::Context;

/// Whether the parent has our finalizer, or an older one that the manifest names.
pub(super) fn is_held(context: &Context, parent: &Object) -> bool {
    let finalizers = &parent.meta().finalizers;
    !finalizers.is_empty()
        && context.controller().finalizer_names(&context.owner.plugin).iter().any(|name| finalizers.contains(name))
}

pub(super) async fn add(pass: &Pass) -> StepResult<()> {
    let name = pass.context.controller().finalizer_name(&pass.context.owner.plugin);
    let add = |names: &mut Vec<String>| {
        if !names.contains(&name) {
            names.push(name.clone());
        }
    };
    let op = |parent: &Object| Some(Op::AddFinalizer { patch: parent.meta().finalizer_patch(add)? });
    pass.parent.write(op).await.map(drop).map_err(|error| error.about(format!("cannot add the finalizer {name}")))
}

pub(super) async fn remove(pass: &Pass, removed: &[String]) -> StepResult<()> {
    let remove = |names: &mut Vec<String>| names.retain(|name| !removed.contains(name));
    let op = |parent: &Object| Some(Op::RemoveFinalizers { patch: parent.meta().finalizer_patch(remove)? });
    pass.parent.write(op).await.map(drop).map_err(|error| error.about("cannot remove the finalizer"))
}

/// Once nothing needs it, the finalizer is only a way for a deletion to get stuck.
pub(super) async fn remove_if_needless(pass: &Pass, state: &ParentState) -> StepResult<()> {
    let context = &pass.context;
    let ours = [context.controller().finalizer_name(&context.owner.plugin)];
    let present = pass.parent.object.meta().finalizers.contains(&ours[0]);
    if !present || context.controller().finalize || !state.uncertain.is_empty() {
        return Ok(());
    }
    let children = context.children(|_| true).await.complete()?;
    let needed = children.iter().any(|child| !child.mark.owner_reference && child.mark.lifetime != Lifetime::Forever)
        || !context.patched().await.complete()?.is_empty();
    if needed { Ok(()) } else { remove(pass, &ours).await }
}
