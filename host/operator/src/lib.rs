//! Runs the plugins that ControllerPlugins name, and reloads them safely.
//!
//! Each ControllerPlugin has a supervisor of its own, so that a registry that hangs or a plugin that is broken delays no
//! other. All that must outlast the process is in the ControllerPlugin's status.

mod checks;
mod overlap;
mod preview;
mod problem;
mod reload;
mod resource;
mod retire;
mod source;
mod standing;
mod supervisor;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use windlass_cluster::{Cache, CacheKey, Filter, Informer, Listener};
use windlass_core::{
    abi::error::{Cause, Error},
    crd::controller_plugin::{self, SHARD_LABEL},
    object::{Object, selector::Selector},
};
use windlass_engine::Host;
use windlass_registry::Registries;
use windlass_sandbox::Sandbox;

pub use self::resource::Resource;
use self::supervisor::Supervisor;

const WARM_RETRY: Duration = Duration::from_secs(10);

/// Every ControllerPlugin of the namespace by name, those of other shards too.
type Resources = Arc<BTreeMap<String, Arc<Resource>>>;

pub struct Operator {
    host: Arc<Host>,
    sandbox: Sandbox,
    registries: Registries,
    namespace: String,
    shard: Option<String>,
    /// No plugin may act as this user.
    own_user: String,
    resources: Arc<Informer>,
    changes: Arc<Changes>,
}

#[derive(Default)]
struct Changes(Notify);

impl Listener for Changes {
    fn changed(&self, _: &Cache, _: Option<&Object>, _: Option<&Object>) {
        self.0.notify_one();
    }

    fn availability_changed(&self, _: &Cache) {
        self.0.notify_one();
    }
}

impl Operator {
    /// Fails, with the remedy, if ControllerPlugins cannot be listed.
    pub async fn new(
        host: Arc<Host>,
        sandbox: Sandbox,
        registries: Registries,
        namespace: String,
        shard: Option<String>,
    ) -> Result<Arc<Self>, Error> {
        let key = CacheKey {
            kind: controller_plugin::kind(),
            namespace: Some(namespace.clone()),
            filter: Filter::All,
            full: true,
        };
        let (resources, changes) = (host.caches().informer(&key, &host.api), Arc::<Changes>::default());
        resources.cache().listen(&(Arc::downgrade(&changes) as Weak<dyn Listener>));
        resources.settled().await.map_err(|failure| match failure.cause {
            Cause::NotInstalled => {
                Error { message: format!("{failure}: the Helm chart has it, and so has crds/"), ..failure }
            }
            _ => failure,
        })?;
        let own_user = host.api.user_name().await?;
        Ok(Arc::new(Self { host, sandbox, registries, namespace, shard, own_user, resources, changes }))
    }

    fn takes(&self, resource: &Resource) -> bool {
        resource.object.label(SHARD_LABEL).filter(|shard| !shard.is_empty()) == self.shard.as_deref()
    }

    /// None while the list is not known, which is no reason to stop anything.
    async fn list(&self) -> Option<Resources> {
        let objects = self.resources.list(None, &Selector::default()).await.ok()?;
        let all: BTreeMap<_, _> =
            objects.into_iter().map(|it| (it.key.name().to_owned(), Arc::new(Resource::new(it)))).collect();
        let ours = all.values().filter(|resource| self.takes(resource));
        self.registries.pin(ours.filter_map(|resource| resource.status.active_digest.clone()).collect());
        Some(all.into())
    }

    /// For a standby: keeps what the leader runs pulled and compiled, and writes nothing. Calls `tried` after each
    /// round, whatever came of it.
    pub async fn keep_warm(&self, tried: impl Fn()) -> ! {
        let mut warm = HashMap::new();
        loop {
            let all = self.list().await.unwrap_or_default();
            let active = all.values().filter(|it| self.takes(it)).filter_map(|it| Some((it, it.status.last_good()?)));
            let mut earlier = std::mem::take(&mut warm);
            let loads = active.map(|(resource, (digest, active))| {
                let known = earlier.remove(digest);
                async move {
                    if let Some(plugin) = known {
                        return Some((digest.to_owned(), plugin));
                    }
                    let loaded = self.recall(digest, active, resource).await;
                    match &loaded {
                        Ok(_) => tracing::info!(plugin = resource.name(), digest, "plugin warm"),
                        Err(problem) => {
                            tracing::warn!(plugin = resource.name(), error = problem.message, "plugin not warm")
                        }
                    }
                    Some((digest.to_owned(), loaded.ok()?))
                }
            });
            warm.extend(futures::future::join_all(loads.collect::<Vec<_>>()).await.into_iter().flatten());
            tried();
            _ = tokio::time::timeout(WARM_RETRY, self.changes.0.notified()).await;
        }
    }

    /// Runs this shard's plugins until `stop`, and then lets their passes finish.
    pub async fn lead(self: &Arc<Self>, stop: &CancellationToken) {
        let news = watch::Sender::new(Resources::default());
        let (mut supervisors, mut names) = (JoinSet::new(), HashMap::new());
        while !stop.is_cancelled() {
            if let Some(all) = self.list().await {
                news.send_replace(all.clone());
                // One that was made again under the same name waits until the old one's passes have ended.
                for resource in all.values().filter(|resource| self.takes(resource) && !resource.is_released()) {
                    if !names.values().any(|name| name == resource.name()) {
                        let supervisor = Supervisor::new(self.clone(), resource.clone(), news.subscribe());
                        let span = tracing::info_span!("supervisor", controllerplugin = resource.name());
                        names.insert(
                            supervisors.spawn(supervisor.run(stop.clone()).instrument(span)).id(),
                            resource.name().to_owned(),
                        );
                    }
                }
            }
            tokio::select! {
                () = stop.cancelled() => {}
                () = self.changes.0.notified() => {}
                Some(ended) = supervisors.join_next_with_id() => {
                    if ended.is_err() {
                        tokio::time::sleep(Duration::from_secs(1)).await;
                    }
                    names.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
                }
            }
        }
        while supervisors.join_next().await.is_some() {}
    }
}
