//! Takes a plugin's finalizers off its parents and leaves every child in place.

use futures::{StreamExt, TryStreamExt, stream};
use windlass_cluster::{Api, CacheKey, Filter};
use windlass_core::{
    abi::error::{Cause, Error},
    crd::controller_plugin::ActiveController,
    object::{
        Id, Kind, Object,
        selector::Selector,
        write::{ApiError, Write},
    },
    plugin::rbac,
};

const MANAGER: &str = "windlass/release";
const ATTEMPTS: usize = 8;
const PARENTS_AT_ONCE: usize = 8;

/// The parents of one ControllerPlugin.
pub struct Coverage<'a> {
    pub controllers: &'a [ActiveController],
    pub namespaces: &'a [String],
    pub selector: &'a Selector,
    /// The namespaces and selectors of others who run the same plugin, whose parents keep their finalizers.
    pub except: &'a [(Vec<String>, Selector)],
}

impl Coverage<'_> {
    fn includes(&self, parent: &Object) -> bool {
        let is_home = |name: &String| Some(name.as_str()) == parent.key.namespace();
        let theirs = |(namespaces, selector): &(Vec<String>, Selector)| {
            (namespaces.is_empty() || namespaces.iter().any(is_home)) && parent.matches(selector)
        };
        parent.matches(self.selector) && !self.except.iter().any(theirs)
    }
}

/// Returns the parents that were released, or with `dry_run` would be.
pub async fn release(api: &Api, coverage: Coverage<'_>, dry_run: bool) -> Result<Vec<Id>, Error> {
    let mut released = Vec::new();
    for controller in coverage.controllers.iter().filter(|it| it.parent.namespaced || coverage.namespaces.is_empty()) {
        let kind = &controller.parent;
        let mut held = Vec::new();
        for namespace in rbac::parent_places(kind, coverage.namespaces) {
            let what = CacheKey { kind: kind.clone(), namespace, filter: Filter::All, full: false };
            let is_held = |parent: &Object| coverage.includes(parent) && controller.holds(parent);
            match api.list(&what, |parent| held.extend(Some(parent).filter(is_held))).await {
                Err(error) if error.cause != Cause::NotInstalled => {
                    return Err(error.about(kind));
                }
                _ => {}
            }
        }
        released.extend(held.iter().map(|parent| Id::new(kind, &parent.key)));
        let releases: Vec<_> =
            held.into_iter().filter(|_| !dry_run).map(|parent| release_one(api, controller, parent)).collect();
        stream::iter(releases).buffer_unordered(PARENTS_AT_ONCE).try_collect::<()>().await?;
    }
    Ok(released)
}

async fn release_one(api: &Api, controller: &ActiveController, parent: Object) -> Result<(), Error> {
    let id = Id::new(&controller.parent, &parent.key);
    let remove = |names: &mut Vec<String>| names.retain(|name| !controller.finalizers.contains(name));
    edit_finalizers(api, &controller.parent, parent, remove).await.map(drop).map_err(|error| error.about(id))
}

/// Returns the object afterwards, or none if it has gone.
pub async fn edit_finalizers(
    api: &Api,
    kind: &Kind,
    mut object: Object,
    edit: impl Fn(&mut Vec<String>),
) -> Result<Option<Object>, ApiError> {
    for _ in 0..ATTEMPTS {
        let Some(body) = object.meta().finalizer_patch(&edit) else { return Ok(Some(object)) };
        match api.write(kind, &object.key, &Write::Merge { body, manager: MANAGER.into() }, false).await {
            Err(error) if error.is_stale() => {}
            written => return written,
        }
        let live = api.get(kind, &object.key).await?.map(|live| live.object);
        let Some(live) = live.filter(|live| live.uid_hash == object.uid_hash) else { return Ok(None) };
        object = live;
    }
    Err(ApiError::new(409, "it keeps changing; try again"))
}
