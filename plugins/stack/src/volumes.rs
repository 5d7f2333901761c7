//! A claim for each shared volume.

use k8s_openapi::{
    api::core::v1::{PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec},
    apimachinery::pkg::api::resource::Quantity,
};
use windlass_sdk::{amount, prelude::*};

use crate::types::{Settings, Stack};

const SIZE: &str = "1Gi";

/// A volume that cannot bind still gets its claim.
pub fn plan(stack: &Stack, volume_name: &str, cx: &Context<Settings>, plan: &mut Plan) -> Result {
    let Some(volume) = cx.get::<PersistentVolume>(volume_name)? else {
        return Err(Error::refuse("ReconcileFailed", "it does not exist"));
    };
    let name = format!("{}-{volume_name}", stack.name_any());
    let claim = json!({
        "metadata": {"labels": stack.child_labels("SharedVolume", volume_name)},
        "spec": {
            "volumeName": volume_name,
            "storageClassName": "",
            "accessModes": ["ReadWriteMany"],
            "resources": {"requests": {"storage": SIZE}},
        },
    });
    let child = plan.apply("claim", object::<PersistentVolumeClaim>(&name, claim));
    child.lifetime(Lifetime::Parent).initial("/spec/resources/requests/storage");

    let mut claim = cx.get::<PersistentVolumeClaim>(&name)?.unwrap_or_default();
    claim.metadata.name = Some(name);
    claim.metadata.namespace = stack.namespace();
    let obstacles = obstacles(&volume.spec.unwrap_or_default(), &claim);
    if !obstacles.is_empty() {
        return Err(Error::refuse("ReconcileFailed", format!("it cannot bind, since it {}", obstacles.join(" and "))));
    }
    Ok(())
}

/// Why the claim can never bind.
fn obstacles(volume: &PersistentVolumeSpec, claim: &PersistentVolumeClaim) -> Vec<&'static str> {
    let capacity = volume.capacity.as_ref().and_then(|capacity| capacity.get("storage"));
    let request = request(claim).cloned().unwrap_or(Quantity(SIZE.into()));
    let reserved = volume.claim_ref.as_ref().is_some_and(|other| {
        (&other.namespace, &other.name) != (&claim.metadata.namespace, &claim.metadata.name)
            || other.uid.is_some() && other.uid != claim.metadata.uid
    });
    let mut obstacles = Vec::new();
    if volume.storage_class_name.as_ref().is_some_and(|class| !class.is_empty()) {
        obstacles.push("has a storage class");
    }
    if !volume.access_modes.iter().flatten().any(|mode| mode == "ReadWriteMany") {
        obstacles.push("lacks access mode ReadWriteMany");
    }
    if capacity.is_some_and(|capacity| amount(capacity) < amount(&request)) {
        obstacles.push("is smaller than the claim's request");
    }
    if volume.volume_mode.as_deref() == Some("Block") {
        obstacles.push("is in Block mode");
    }
    if reserved {
        obstacles.push("has a claimRef to another claim");
    }
    obstacles
}

fn request(claim: &PersistentVolumeClaim) -> Option<&Quantity> {
    claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")
}
