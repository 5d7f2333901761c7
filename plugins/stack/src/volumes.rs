//! A claim for each shared volume.

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use windlass_sdk::{amount, prelude::*};

use crate::{Stacks, labels, types::*};

impl Stacks {
    pub(crate) fn plan_claims(&mut self, stack: &Stack, cx: &Context<Settings>, plan: &mut Plan) {
        for volume in &stack.spec.shared_volumes {
            let Ok(Some(_)) = self.volumes.push_mut(cx.get(volume)) else { continue };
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
    }

    pub(crate) fn volume_problems(&self, stack: &Stack, outcomes: &Outcomes) -> Vec<String> {
        let problems = stack.spec.shared_volumes.iter().zip(&self.volumes).filter_map(|(name, volume)| {
            let problem = match volume {
                Err(error) => error.to_string(),
                Ok(None) => "it does not exist".into(),
                Ok(Some(volume)) => {
                    let claim = outcomes.child(&format!("claim/{name}"))?;
                    claim.problem().or_else(|| obstacle(volume, &claim.object().ok()??))?
                }
            };
            Some(format!("volume {name}: {problem}"))
        });
        problems.collect()
    }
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
