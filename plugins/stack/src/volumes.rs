//! A claim for each shared volume.

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use windlass_sdk::{amount, prelude::*};

use crate::{labels, types::*};

/// The claim's key is `claim/VOLUME`.
pub fn plan(stack: &Stack, volume: &str, plan: &mut Plan) {
    let claim = json!({
        "metadata": {"labels": labels(stack, "SharedVolume", volume)},
        "spec": {
            "volumeName": volume,
            "storageClassName": "",
            "accessModes": ["ReadWriteMany"],
            "resources": {"requests": {"storage": "1Gi"}},
        },
    });
    let claim = object::<PersistentVolumeClaim>(&format!("{}-{volume}", stack.name_any()), claim);
    let child = plan.apply(format!("claim/{volume}"), claim);
    child.lifetime(Lifetime::Parent).initial("/spec/resources/requests/storage").adopt();
}

pub fn problem(name: &str, volume: &Result<Option<PersistentVolume>>, outcomes: &Outcomes) -> Option<String> {
    let key = format!("claim/{name}");
    let problem = match (volume, &outcomes.object(&key)) {
        (Ok(None), _) => "it does not exist".into(),
        (Err(error), _) | (_, Err(error)) => error.to_string(),
        (Ok(Some(volume)), Ok(claim)) => {
            outcomes.child(&key)?.problem().or_else(|| obstacle(volume, claim.as_ref()?))?
        }
    };
    Some(format!("volume {name}: {problem}"))
}

/// Why the claim can never bind.
fn obstacle(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> Option<String> {
    let spec = volume.spec.as_ref()?;
    let capacity = spec.capacity.as_ref()?.get("storage")?;
    let request = claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")?;
    let reserved = spec.claim_ref.as_ref().is_some_and(|other| {
        (&other.namespace, &other.name) != (&claim.metadata.namespace, &claim.metadata.name)
            || other.uid.is_some() && other.uid != claim.metadata.uid
    });
    let obstacles = [
        (spec.storage_class_name.as_ref().is_some_and(|class| !class.is_empty()), "has a storage class"),
        (!spec.access_modes.iter().flatten().any(|mode| mode == "ReadWriteMany"), "lacks access mode ReadWriteMany"),
        (amount(capacity) < amount(request), "is smaller than the claim's request"),
        (spec.volume_mode.as_deref() == Some("Block"), "is in Block mode"),
        (reserved, "has a claimRef to another claim"),
    ];
    let found: Vec<_> = obstacles.into_iter().filter_map(|(holds, why)| holds.then_some(why)).collect();
    (!found.is_empty()).then(|| format!("it cannot bind, since it {}", found.join(" and ")))
}
