//! The Leases that show whether a host runs. A ControllerPlugin's status cannot, since a host that died writes none.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use windlass_cluster::Api;
use windlass_core::object::{
    Key, Kind,
    write::{ApiError, Write},
};

pub(crate) const HEARTBEAT_PERIOD: std::time::Duration = std::time::Duration::from_secs(5);
const HEARTBEAT_SECONDS: i64 = 15;

fn kind() -> Kind {
    Kind::new("coordination.k8s.io/v1", "Lease", "leases", true)
}

/// The Lease for which the replicas of a shard contend.
pub fn lease_name(shard: Option<&str>) -> String {
    shard.map_or("windlass".into(), |shard| format!("windlass-{shard}"))
}

/// A host without leader election must not disturb the elected Lease. No shard's name has a dot.
fn heartbeat_name(shard: Option<&str>) -> String {
    format!("{}.unelected", lease_name(shard))
}

/// Renews the Lease of a host that runs without leader election, or gives it up.
pub(crate) async fn heartbeat(api: &Api, namespace: &str, shard: Option<&str>, is_running: bool) {
    let key = Key::new(namespace, &heartbeat_name(shard));
    let spec = json!({
        "holderIdentity": if is_running { "windlass" } else { "" },
        "leaseDurationSeconds": HEARTBEAT_SECONDS,
        "renewTime": format!("{:.6}", Timestamp::now()),
    });
    let kind = kind();
    let body =
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": key.name()}, "spec": spec});
    let write = Write::Apply { body, manager: "windlass".into() };
    if let Err(error) = api.write(&kind, &key, &write, false).await {
        tracing::debug!(%error, lease = key.name(), "cannot renew the Lease");
    }
}

/// Whether a host runs the ControllerPlugins of this namespace and shard.
pub async fn host_is_running(api: &Api, namespace: &str, shard: Option<&str>) -> Result<bool, ApiError> {
    for name in [lease_name(shard), heartbeat_name(shard)] {
        let lease = api.get(&kind(), &Key::new(namespace, &name)).await?;
        if lease.is_some_and(|lease| is_held(&lease.object.field("spec"), Timestamp::now())) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_held(spec: &Value, now: Timestamp) -> bool {
    let has_holder = spec["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty());
    let duration = SignedDuration::from_secs(spec["leaseDurationSeconds"].as_i64().unwrap_or_default());
    let renewed = spec["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    has_holder && renewed.is_some_and(|renewed| now.duration_since(renewed) <= duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_held_until_it_is_released_or_expires() {
        let lease = |holder: &str| json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": "1970-01-01T00:01:00.000000Z"});
        let at = |second| Timestamp::from_second(second).unwrap();
        assert!(is_held(&lease("a"), at(75)));
        assert!(!is_held(&lease("a"), at(76)));
        assert!(!is_held(&lease(""), at(60)));
    }
}
