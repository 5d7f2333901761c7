//! Takes away what would point at hooks that are no longer served.

use serde_json::json;
use windlass_cluster::{Api, CacheKey, Filter, crd_kind};
use windlass_core::{
    object::{
        Key, Object,
        write::{ApiError, Propagation, Write},
    },
    plugin::manifest::HookType,
    webhook::{
        configuration::{self, CONVERTED_BY, clients_of},
        versions::Versions,
    },
};

use crate::bundle::edit;

pub async fn delete_configurations(api: &Api, name: &str, types: &[HookType]) -> Result<(), ApiError> {
    let key = Key::new("", name);
    for kind in types.iter().map(|type_| configuration::kind(*type_)) {
        let Some(live) = api.get(&kind, &key).await? else { continue };
        let meta = live.object.meta();
        let (uid, resource_version) = (meta.uid.clone(), meta.resource_version.clone());
        match api
            .write(&kind, &key, &Write::Delete { uid, resource_version, propagation: Propagation::Background }, false)
            .await
        {
            Err(error) if !error.is(404) => return Err(error),
            _ => tracing::info!(kind = kind.kind, name, "webhook configuration deleted"),
        }
    }
    Ok(())
}

/// The CRDs that `windlass install` has pointed at the hooks of this name, whether or not a revision ever loaded.
pub async fn converted_crds(reader: &Api, name: &str) -> Result<Vec<String>, ApiError> {
    let all = CacheKey { kind: crd_kind(), namespace: None, filter: Filter::All, full: false };
    let mut found = Vec::new();
    let note = |crd: Object| {
        found.extend((crd.field("metadata")["annotations"][CONVERTED_BY] == name).then(|| crd.key.name().to_owned()));
    };
    reader.list(&all, note).await?;
    Ok(found)
}

/// Takes the conversion webhook of this name off a CRD. If objects still need it, this changes nothing and says why.
/// `reader` may read the CRD.
pub async fn end_conversion(api: &Api, reader: &Api, name: &str, crd: &str) -> Result<Option<String>, ApiError> {
    let key = Key::new("", crd);
    let Some(live) = reader.get(&crd_kind(), &key).await? else { return Ok(None) };
    let before = live.object.value();
    if clients_of(&before, name).is_empty() {
        return Ok(None);
    }
    let versions = Versions(&before);
    let (in_use, storage) = (versions.in_use(), versions.storage());
    if live.object.terminating {
        let why = format!("the CRD {crd} is being deleted, and its objects need the conversion until they have gone");
        return Ok((in_use.len() > 1).then_some(why));
    }
    let has_objects = async {
        match versions.readable() {
            Some(version) => api.has_any(&versions.kind(version)).await,
            None => Ok(true),
        }
    };
    if in_use.len() > 1 && has_objects.await? {
        return Ok(Some(format!(
            "objects of {crd} need its conversion between {}; delete them, or serve only {storage} once the CRD's \
             status.storedVersions lists no other",
            in_use.join(" and ")
        )));
    }
    let mut after = before.clone();
    after["spec"]["conversion"] = json!({"strategy": "None"});
    // With no converter, a write at another version would silently lose the fields that differ.
    for version in after["spec"]["versions"].as_array_mut().into_iter().flatten() {
        version["served"] = json!(version["served"] == true && version["storage"] == true);
    }
    edit(api, &crd_kind(), &key, &before, &after).await.map(|()| None)
}
