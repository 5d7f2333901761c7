//! Edits an object's finalizers outside a pass.

use windlass_cluster::Api;
use windlass_core::object::{
    Kind, Object,
    write::{ApiError, Write},
};

const MANAGER: &str = "windlass/release";
const ATTEMPTS: usize = 8;

/// `edit` gets the latest state of the object. Returns the object afterwards, or none if it has gone.
pub async fn edit_finalizers(
    api: &Api,
    kind: &Kind,
    mut object: Object,
    edit: impl Fn(&Object, &mut Vec<String>),
) -> Result<Option<Object>, ApiError> {
    for _ in 0..ATTEMPTS {
        let Some(body) = object.meta().finalizer_patch(|names| edit(&object, names)) else { return Ok(Some(object)) };
        match api.write(kind, &object.key, &Write::Merge { body, manager: MANAGER.into() }, false).await {
            Err(error) if error.is_stale() => {}
            written => return written,
        }
        match api.get(kind, &object.key).await? {
            Some(live) if live.object.uid_hash == object.uid_hash => object = live.object,
            _ => return Ok(None),
        }
    }
    Err(ApiError::new(409, "it keeps changing; try again"))
}
