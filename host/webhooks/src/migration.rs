//! Rewrites stored objects in their CRD's storage version, so that the older versions can be dropped.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use windlass_cluster::{Api, CacheKey, Filter, crd_kind};
use windlass_core::{
    abi::error::Error,
    object::{Key, Kind, write::Write},
    plugin::manifest::Manifest,
    rate_limit,
    webhook::{status::Migration, versions::Versions},
};

use crate::{MANAGER, endpoint::Endpoint};

/// For every API server to begin storing the new version.
const SETTLE: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
const OBJECTS_AT_ONCE: usize = 4;

/// The migrations of one plugin's CRDs. Dropping it stops them.
#[derive(Default)]
pub struct Migrations(BTreeMap<String, Running>);

struct Running {
    /// Of the CRD. After any change to its spec, objects may have been stored in another version.
    generation: Value,
    progress: Arc<Mutex<Migration>>,
    task: AbortOnDropHandle<()>,
}

impl Migrations {
    /// Migrates each CRD that stores the version which this revision stores, and may still have objects in another.
    pub fn follow(&mut self, endpoint: &Endpoint, manifest: &Manifest) {
        let mut earlier = std::mem::take(&mut self.0);
        let Some(api) = endpoint.api() else { return };
        for crd in endpoint.converted_crds() {
            let live = Versions(&crd);
            let agrees = |own: Versions| own.crd_name() == live.crd_name() && own.storage() == live.storage();
            let is_due = live.stored().any(|version| version != live.storage());
            let generation = &crd["metadata"]["generation"];
            let running = earlier.remove(live.crd_name());
            let running = running.filter(|it| it.generation == *generation || (it.task.is_finished() && !is_due));
            let may_start = is_due && manifest.converted_crds().map(Versions).any(agrees);
            if let Some(running) = running.or_else(|| may_start.then(|| Running::start(&api, endpoint, &crd))) {
                self.0.insert(live.crd_name().into(), running);
            }
        }
    }

    pub fn progress(&self) -> Vec<Migration> {
        self.0.values().map(|running| running.progress.lock().clone()).collect()
    }
}

impl Running {
    fn start(api: &Api, endpoint: &Endpoint, crd: &Value) -> Self {
        let live = Versions(crd);
        let migration =
            Migration { crd: live.crd_name().into(), storage_version: live.storage().into(), ..Migration::default() };
        let job = Job {
            api: api.clone(),
            reader: endpoint.webhooks.host.api.clone(),
            kind: live.kind(live.readable().unwrap_or(live.storage())),
            generation: crd["metadata"]["generation"].clone(),
            progress: Arc::new(Mutex::new(migration)),
            rewritten: HashSet::new(),
        };
        let (generation, progress) = (job.generation.clone(), job.progress.clone());
        Self { generation, progress, task: AbortOnDropHandle::new(tokio::spawn(job.run().in_current_span())) }
    }
}

struct Job {
    api: Api,
    /// May read the CRD.
    reader: Api,
    kind: Kind,
    generation: Value,
    progress: Arc<Mutex<Migration>>,
    rewritten: HashSet<Key>,
}

impl Job {
    async fn run(mut self) {
        for attempt in 0.. {
            tokio::time::sleep(rate_limit::doubling(SETTLE, attempt, LONGEST_RETRY)).await;
            let result = async {
                self.rewrite().await?;
                self.trim().await
            };
            let error = result.await.err().map(|error| error.message);
            let mut progress = self.progress.lock();
            progress.done = error.is_none();
            progress.error = error;
            if progress.done {
                return tracing::info!(crd = progress.crd, objects = progress.migrated, "stored objects migrated");
            }
        }
    }

    /// An empty patch stores the object again if its stored form would differ, and changes nothing else.
    async fn rewrite(&mut self) -> Result<(), Error> {
        let Self { api, kind, rewritten, progress, .. } = self;
        let all = CacheKey { kind: kind.clone(), namespace: None, filter: Filter::All, full: false };
        let mut keys = Vec::new();
        api.list(&all, |object| keys.push(object.key))
            .await
            .map_err(|error| error.about(format!("cannot list {kind}")))?;
        keys.retain(|key| !rewritten.contains(key));
        progress.lock().total = (keys.len() + rewritten.len()) as i64;
        let patch = Write::Merge { body: json!({}), manager: MANAGER.into() };
        let (api, kind, patch) = (&*api, &*kind, &patch);
        let rewrite = |key: Key| async move { (api.write(kind, &key, patch, false).await, key) };
        let mut writes = stream::iter(keys).map(rewrite).buffer_unordered(OBJECTS_AT_ONCE);
        let mut first_error = None;
        while let Some((written, key)) = writes.next().await {
            match written {
                Err(error) if !(error.is_stale() && error.is(404)) => {
                    first_error.get_or_insert(error.about(format!("cannot rewrite {} {key}", kind.kind)));
                }
                _ => {
                    rewritten.insert(key);
                    progress.lock().migrated = rewritten.len() as i64;
                }
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    async fn trim(&self) -> Result<(), Error> {
        let key = Key::new("", &self.kind.resource());
        let crd = self.reader.get(&crd_kind(), &key).await?.map(|live| live.object);
        let crd = crd.filter(|crd| self.generation == json!(crd.generation));
        let crd = crd.ok_or_else(|| Error::invalid("the CRD has changed meanwhile"))?;
        let mut status = crd.field("status");
        status["storedVersions"] = json!([self.progress.lock().storage_version]);
        let write =
            Write::Status { status, resource_version: crd.meta().resource_version.clone(), manager: "windlass".into() };
        let written = self.api.write(&crd_kind(), &key, &write, false).await;
        written.map(drop).map_err(|error| error.about("cannot trim status.storedVersions"))
    }
}
