//! Notices when a live CRD prunes a field that the running revision knows. The API server then leaves that field out
//! of every object that it serves, and the next write to an object erases it for good.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;
use windlass_cluster::crd_kind;
use windlass_core::{
    abi::error::Error,
    crd::fields::hidden_fields,
    object::{Key, Kind},
    plugin::manifest::{Controller, Manifest},
};

use crate::host::Host;

/// For this long after a CRD is restored, a watch may still serve objects that were pruned by the earlier one.
const WATCH_LAG: Duration = Duration::from_secs(60);

struct Checked {
    crd_version: Option<u64>,
    started: Instant,
    missing: Vec<String>,
}

pub struct CrdCheck {
    /// Fields that the live CRDs have never had under this revision, so that nothing is lost. None until the first check.
    absent: Mutex<Option<BTreeSet<String>>>,
    /// Fields that were hidden from the previous revision, and so do not count as absent.
    hidden_before: Vec<String>,
    checked: tokio::sync::Mutex<HashMap<Kind, Checked>>,
    last_hidden: Mutex<Option<Instant>>,
}

/// The parent's kind and the kinds that are read, if the plugin brings their CRDs.
fn own_kinds<'a>(manifest: &'a Manifest, controller: &'a Controller) -> Vec<(&'a Kind, &'a Value)> {
    let kinds = controller.reads.iter().map(|grant| &grant.resource).chain([&controller.parent]);
    let with_crd = |kind: &'a Kind| {
        let name = kind.resource();
        Some((kind, manifest.crds.iter().find(|crd| crd["metadata"]["name"] == name)?))
    };
    kinds.filter_map(with_crd).collect()
}

impl CrdCheck {
    pub fn new(absent: Option<Vec<String>>, hidden_before: Vec<String>) -> Self {
        let absent = Mutex::new(absent.map(BTreeSet::from_iter));
        Self { absent, hidden_before, checked: Default::default(), last_hidden: Mutex::default() }
    }

    pub fn absent(&self) -> Option<Vec<String>> {
        self.absent.lock().clone().map(Vec::from_iter)
    }

    pub(crate) fn was_recently_hidden(&self) -> bool {
        self.last_hidden.lock().is_some_and(|at| at.elapsed() < WATCH_LAG)
    }

    /// The fields that are hidden from the controller. With `since`, the CRDs are read live, unless they have been
    /// since then. Otherwise they are read only when their watch shows a change.
    pub(crate) async fn hidden(
        &self,
        host: &Host,
        manifest: &Manifest,
        controller: &Controller,
        since: Option<Instant>,
    ) -> Result<Vec<String>, Error> {
        if self.absent.lock().is_none() {
            let mut absent = BTreeSet::new();
            for controller in &manifest.controllers {
                absent.extend(self.missing(host, manifest, controller, None).await?);
            }
            absent.retain(|field| !self.hidden_before.contains(field));
            self.absent.lock().get_or_insert(absent);
        }
        let mut hidden = self.missing(host, manifest, controller, since).await?;
        if let Some(absent) = &*self.absent.lock() {
            hidden.retain(|field| !absent.contains(field));
        }
        if !hidden.is_empty() {
            *self.last_hidden.lock() = Some(Instant::now());
        }
        Ok(hidden)
    }

    async fn missing(
        &self,
        host: &Host,
        manifest: &Manifest,
        controller: &Controller,
        since: Option<Instant>,
    ) -> Result<Vec<String>, Error> {
        let mut all = Vec::new();
        for (kind, known) in own_kinds(manifest, controller) {
            let key = Key::new("", &kind.resource());
            let crd_version = host.schemas.crds().get(&key).await.ok().flatten().map(|crd| crd.version);
            let mut checked = self.checked.lock().await;
            let is_current = |it: &Checked| it.crd_version == crd_version && since.is_none_or(|at| it.started >= at);
            if !checked.get(kind).is_some_and(is_current) {
                let started = Instant::now();
                let live = match host.api.get(&crd_kind(), &key).await {
                    Err(error) if error.is(403) => None,
                    live => live.map_err(|error| error.about(format!("cannot read the CRD {key}")))?,
                };
                let mut missing = Vec::new();
                if let Some(live) = live {
                    let suffix = format!(" of {kind}");
                    let paths = hidden_fields(known, &live.object.value(), kind.version());
                    missing.extend(paths.into_iter().map(|path| path + &suffix));
                    if let Some(absent) = &mut *self.absent.lock() {
                        absent.retain(|field| !field.ends_with(&suffix) || missing.contains(field));
                    }
                }
                checked.insert(kind.clone(), Checked { crd_version, started, missing });
            }
            all.extend(checked[kind].missing.iter().cloned());
        }
        Ok(all)
    }
}
