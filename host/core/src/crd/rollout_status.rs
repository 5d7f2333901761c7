//! A ControllerPlugin's `status.rollout`, from which a new leader goes on. Doc comments on the stored types become the
//! text of `kubectl explain`.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    controller_plugin::{Active, any_object},
    tracking::Tracking,
};
use crate::{object::Id, text::short_hash};

/// A revision that has been verified.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    /// Its OCI digest.
    pub digest: String,
    /// As status.active.
    #[schemars(schema_with = "any_object")]
    pub record: Active,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The new revision.
    pub target: Recorded,
    /// The parents that it has are going back to status.active.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub returning: bool,
    /// The number of the present wave, from 1.
    pub wave: i64,
    /// When the wave's deadline began to run. Absent while it does not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave_started: Option<String>,
    /// How many parents it changes.
    pub parents: i64,
    /// How many of them it has.
    pub updated: i64,
    /// How many of those are not yet as healthy as they were before.
    pub unhealthy: i64,
    /// Why no further wave starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// Hashes of the parents that it has, separated by spaces.
    #[serde(default, skip_serializing_if = "Hashes::is_empty")]
    #[schemars(with = "String")]
    pub moved: Hashes,
    /// Hashes of the parents that it is still to get, in order.
    #[serde(default, skip_serializing_if = "Hashes::is_empty")]
    #[schemars(with = "String")]
    pub waiting: Hashes,
    /// Hashes of the parents that stop nothing, since they were unhealthy before or a person has said so.
    #[serde(default, skip_serializing_if = "Hashes::is_empty")]
    #[schemars(with = "String")]
    pub excused: Hashes,
    /// Hashes of the parents that came back from the revision which this one replaces. They go first, and count as
    /// healthy before, as they were before that one.
    #[serde(default, skip_serializing_if = "Hashes::is_empty")]
    #[schemars(with = "String")]
    pub inherited: Hashes,
    /// For each parent that may lose something, a hash of what was approved or within rollout.maxDeletions.
    #[serde(default, skip_serializing_if = "Hashes::is_empty")]
    #[schemars(with = "String")]
    pub accepted_losses: Hashes,
    /// The parts of status.tracking that each revision has for itself.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub tracking: Tracking,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    /// Copy it to spec.rollout.retry or spec.rollout.skip to go on.
    pub id: String,
    /// Which parents were unhealthy at the deadline, and why.
    pub message: String,
}

/// Stands for a text in a status, so it must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShortHash(u64);

impl ShortHash {
    const DIGITS: usize = 12;

    pub fn of(text: &str) -> Self {
        Self::parse(&short_hash(text.as_bytes())[..Self::DIGITS]).expect("a hash is in hexadecimal")
    }

    pub fn of_parent(id: &Id) -> Self {
        Self::of(&String::from(id.clone()))
    }

    fn parse(digits: &str) -> Option<Self> {
        u64::from_str_radix(digits, 16).ok().map(Self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Hashes(pub Vec<ShortHash>);

impl Hashes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_set(&self) -> HashSet<ShortHash> {
        self.0.iter().copied().collect()
    }
}

impl From<String> for Hashes {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().filter_map(ShortHash::parse).collect())
    }
}

impl From<Hashes> for String {
    fn from(hashes: Hashes) -> Self {
        Vec::from_iter(hashes.0.iter().map(|hash| format!("{:01$x}", hash.0, ShortHash::DIGITS))).join(" ")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// No frozen release holds one, and a host may be upgraded in the middle of a rollout.
    #[test]
    fn a_rollout_as_0_2_stores_it_is_read_whole() {
        let parent = json!({"apiVersion": "example.com/v1", "kind": "Site", "plural": "sites", "namespaced": true});
        let record = json!({
            "revision": "r-1", "reference": "registry.example/web@sha256:00", "plugin": "web", "version": "2.0.0",
            "controllers": [{"name": "site", "parent": parent, "finalizers": ["example.com/cleanup"]}],
            "spec": {"image": "registry.example/web:2"},
        });
        let stored = json!({
            "target": {"digest": "sha256:00", "record": record},
            "returning": true, "wave": 2, "waveStarted": "2026-01-02T03:04:05Z",
            "parents": 5, "updated": 2, "unhealthy": 1,
            "stop": {"id": "r-1-19b7c", "message": "wave 2 was not healthy"},
            "moved": "1f3a0ca10b8e 000000000001", "waiting": "000000000002", "excused": "000000000003",
            "inherited": "000000000004", "acceptedLosses": "000000000005",
            "tracking": {
                "previewed": {"namespaces": ["shop"], "selector": "tier=web"}, "unpreviewed": "000000000006",
                "absentFields": ["spec.size"], "allowanceUsed": 1, "approvals": 0,
            },
        });
        let read: RolloutStatus = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(read), stored);
    }

    #[test]
    fn a_parents_hash_is_the_start_of_the_sha_256_of_its_id() {
        let id = Id::try_from("example.com/Site/shop/web".to_owned()).unwrap();
        let hashes = Hashes(vec![ShortHash::of_parent(&id), ShortHash(1)]);
        assert_eq!(String::from(hashes.clone()), "1f3a0ca10b8e 000000000001");
        assert_eq!(Hashes::from(String::from(hashes.clone())), hashes);
    }
}
