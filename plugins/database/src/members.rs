//! Which member is the primary, and which is upgraded next.

use k8s_openapi::{
    api::{
        apps::v1::StatefulSet,
        core::v1::{Pod, PodCondition},
    },
    jiff::Timestamp,
};
use windlass_sdk::prelude::*;

use crate::{
    objects::{NAME, VERSION},
    types::{Database, Settings},
};

pub struct Members {
    /// Those that the spec asks for, by ordinal.
    pub pods: Vec<Pod>,
    /// The names that the spec asks for, whether or not their Pods exist.
    wanted: Vec<String>,
    version: String,
}

fn ready_condition(pod: &Pod) -> Option<&PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == "Ready")
}

fn is_ready(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none() && ready_condition(pod).is_some_and(|ready| ready.status == "True")
}

fn unready_since(pod: &Pod) -> Option<Timestamp> {
    let unready = ready_condition(pod).filter(|ready| ready.status != "True");
    let since = unready.and_then(|ready| ready.last_transition_time.as_ref());
    Some(since.or(pod.metadata.deletion_timestamp.as_ref()).or(pod.metadata.creation_timestamp.as_ref())?.0)
}

impl Members {
    pub fn read(db: &Database, set: Option<&StatefulSet>, version: &str, cx: &Context<Settings>) -> Result<Self> {
        let wanted = Vec::from_iter((0..db.spec.members).map(|ordinal| format!("{}-{ordinal}", db.name_any())));
        let mut pods = cx.query::<Pod>().labels(format!("{NAME}={}", db.name_any())).list()?;
        // Anyone can put the label on a Pod.
        let uid = set.and_then(ResourceExt::uid);
        pods.retain(|pod| pod.owner_references().iter().any(|owner| Some(&owner.uid) == uid.as_ref()));
        let pods = wanted.iter().filter_map(|name| pods.iter().find(|pod| pod.name_any() == *name).cloned()).collect();
        Ok(Self { pods, wanted, version: version.into() })
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()).map(ResourceExt::name_any)
    }

    pub fn is_ready(&self, name: &str) -> bool {
        self.pods.iter().any(|pod| pod.name_any() == name && is_ready(pod))
    }

    fn all_ready(&self) -> bool {
        self.wanted.iter().all(|name| self.is_ready(name))
    }

    fn is_current(&self, pod: &Pod) -> bool {
        pod.annotations().get(VERSION) == Some(&self.version)
    }

    /// The primary changes if it has been down for too long, is scaled away, or is the last member to be upgraded.
    pub fn choose_primary(&self, former: &str, cx: &Context<Settings>) -> String {
        let others = || self.pods.iter().filter(|pod| pod.name_any() != former);
        let must_go = match self.pods.iter().find(|pod| pod.name_any() == former) {
            Some(pod) if is_ready(pod) => {
                !self.is_current(pod) && self.all_ready() && others().all(|other| self.is_current(other))
            }
            Some(pod) => unready_since(pod).is_some_and(|since| {
                cx.now().duration_since(since).as_millis() >= cx.settings.failover_after.as_millis().into()
            }),
            // The StatefulSet brings a missing member back, and its time starts then.
            None => self.wanted.iter().all(|name| name != former),
        };
        let successor = others().filter(|pod| must_go && is_ready(pod)).min_by_key(|pod| !self.is_current(pod));
        successor.map_or_else(|| former.into(), ResourceExt::name_any)
    }

    /// One at a time, from the highest ordinal, and only while every member is ready. A primary goes only if it is alone.
    pub fn next_to_upgrade(&self, primary: &str) -> Option<&Pod> {
        let may_go = |pod: &Pod| pod.name_any() != primary || self.wanted.len() == 1;
        self.pods.iter().rfind(|pod| !self.is_current(pod) && may_go(pod)).filter(|_| self.all_ready())
    }

    pub fn waiting(&self) -> Option<(&'static str, String)> {
        if let Some(name) = self.wanted.iter().find(|name| !self.is_ready(name)) {
            return Some(("MemberNotReady", format!("{name} is not ready")));
        }
        let outdated = self.pods.iter().filter(|pod| !self.is_current(pod)).count();
        (outdated > 0).then(|| ("Upgrading", format!("{outdated} of the members are still to be upgraded")))
    }
}
