//! Applies webhooks so that no write fails: only once the host can answer, and with its CA in place.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use windlass_cluster::Api;
use windlass_core::{
    crd::controller_plugin::Spec,
    object::Key,
    webhook::{
        configuration::{Client, Target, clients_of},
        versions::Versions,
    },
};
use windlass_operator::host_is_running;

use super::Installed;
use crate::output::note;

const POLL: Duration = Duration::from_millis(100);
/// A host without leader election takes its Lease only once it has a ControllerPlugin.
const HOST_SHOWS_WITHIN: Duration = Duration::from_secs(3);
const LOADS_WITHIN: Duration = Duration::from_secs(900);
const AGAIN: &str = "its webhooks and their CRDs were not applied; run the command again to finish";

fn clients<'a>(object: &'a Value, name: &str) -> Vec<&'a Value> {
    clients_of(object, name).iter().filter_map(|at| object.pointer(at)).collect()
}

/// Whether `new` has the API server ask the hooks of this name for something that it does not ask for now.
pub fn adds_calls(new: &Value, live: &Value, name: &str) -> bool {
    let known: Vec<_> = clients(live, name).into_iter().map(|client| Client(client).path()).collect();
    let (before, after) = (Versions(live), Versions(new));
    // No revision loads while the CRD has a version that it cannot convert, so a CRD that drops one cannot wait.
    let adds_version = after.names().any(|it| !before.has(it)) && before.names().all(|it| after.has(it));
    clients(new, name).into_iter().any(|client| adds_version || !known.contains(&Client(client).path()))
}

/// Gives the object's clients the bundle that the live one has, or else the host's.
pub fn fill_bundles(object: &mut Value, live: &Value, name: &str, of_host: Option<&str>) {
    let present = clients(live, name).into_iter().find_map(|client| client["caBundle"].as_str());
    let Some(bundle) = present.or(of_host) else { return };
    for at in clients_of(object, name) {
        if let Some(client) = object.pointer_mut(&at) {
            client["caBundle"] = bundle.into();
        }
    }
}

/// Waits until the host has loaded the hooks of what the ControllerPlugin asks for, and returns its CA bundle. A first
/// installation need not wait for a host that has not been started, and gets none.
pub async fn wait_for_host(api: &Api, target: &Target, digest: &str) -> anyhow::Result<Option<String>> {
    let key = Key::new(&target.namespace, &target.name);
    let started = Instant::now();
    let mut has_said = false;
    loop {
        let Installed { object, spec, status } =
            Installed::find(api, &key).await?.context("the ControllerPlugin has gone")?;
        let webhooks = status.webhooks.clone().unwrap_or_default();
        let mut loaded = webhooks
            .candidate
            .iter()
            .map(|it| (it.digest.as_str(), &it.spec))
            .chain(status.last_good().map(|(digest, it)| (digest, &it.spec)));
        let is_wanted = |(theirs, under): (&str, &Spec)| {
            theirs == digest || (under.image == spec.image && spec.poll_interval.is_none())
        };
        if webhooks.ca_bundle.is_some() && loaded.any(is_wanted) {
            return Ok(webhooks.ca_bundle);
        }
        let stalled = status.condition("Stalled");
        // A reason that was there before may be one that the new roles have just mended.
        let is_current =
            stalled["observedGeneration"].as_i64() == object.generation && started.elapsed() > HOST_SHOWS_WITHIN;
        if stalled["status"] == "True" && is_current {
            bail!("the host has not loaded {key}: {}\n{AGAIN}", stalled["message"].as_str().unwrap_or_default());
        }
        ensure!(started.elapsed() < LOADS_WITHIN, "the host has not loaded {key} yet, so {AGAIN}");
        if !has_said && started.elapsed() > HOST_SHOWS_WITHIN {
            ensure!(!spec.suspend, "{key} is suspended, so {AGAIN} once it is not");
            if !host_is_running(api, &target.namespace, target.shard.as_deref()).await.unwrap_or(true) {
                ensure!(status.active.is_none(), "no host runs {key}, so {AGAIN} once one does");
                note("note: no host runs the plugin, so writes that its webhooks cover fail until one does");
                return Ok(None);
            }
            note("waiting for the host to load the plugin's hooks");
            has_said = true;
        }
        tokio::time::sleep(POLL).await;
    }
}
