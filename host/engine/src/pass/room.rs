//! Makes room in the memory budget for checking and writing a plan. Its text has been counted already.

use windlass_core::{
    abi::plan::Plan,
    children::{body::parsed_size, desired::PARSED_BYTES_KEPT},
    plugin::limits::{KIB, MIB, OBJECT_BYTES},
};
use windlass_sandbox::{Exhausted, Share};

use crate::heavy;

pub(super) const CHILDREN_AT_ONCE: usize = 16;
/// Large children are written fewer at a time, to stay near this.
const WRITING_BYTES: usize = 16 * MIB;
/// The mark, the outcome and the like.
const BYTES_PER_CHILD: usize = 2 * KIB;

/// Returns how many children may be written at once.
pub(super) async fn make_room(plan: &Plan, bytes: usize, share: &Share) -> Result<usize, Exhausted> {
    let (mut kept, mut largest) = (0, 1);
    // A larger one is refused without being parsed.
    let texts = plan.children.iter().map(|child| &child.object).filter(|text| text.len() <= OBJECT_BYTES);
    heavy::run(bytes, || {
        for text in texts {
            let parsed = parsed_size(&**text);
            kept += parsed;
            // Parsed: the body, its copy to send and the live object. As text: the request, the answer and what is made of it.
            largest = largest.max(3 * parsed + 3 * text.len());
        }
    });
    let at_once = (WRITING_BYTES / largest).clamp(1, CHILDREN_AT_ONCE);
    let children = plan.children.len();
    share.hold(kept.min(PARSED_BYTES_KEPT) + children * BYTES_PER_CHILD + largest * at_once.min(children)).await?;
    Ok(at_once)
}
