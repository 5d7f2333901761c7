//! Watches the ControllerPlugins, and starts a supervisor for each.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Instrument;
use windlass_cluster::{Cache, CacheKey, Filter, Informer, Listener};
use windlass_core::{
    abi::error::{Cause, Error},
    crd::controller_plugin,
    object::{Object, selector::Selector},
};
use windlass_engine::Host;
use windlass_registry::Registries;
use windlass_resident::Residents;
use windlass_sandbox::Sandbox;
use windlass_webhooks::Webhooks;

use crate::{
    context::Context,
    gauges::Assignments,
    lease::{HEARTBEAT_PERIOD, heartbeat},
    resource::{Parsed, Resources},
    standby::Standby,
    supervisor::Supervisor,
    webhooks::Loaders,
};

const FIRST_HEARTBEAT_CHECK: Duration = Duration::from_millis(250);
const LAST_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Operator {
    context: Arc<Context>,
    resources: Arc<Informer>,
    parsed: Arc<Parsed>,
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
        webhooks: Arc<Webhooks>,
        residents: Arc<Residents>,
        sandbox: Sandbox,
        registries: Registries,
        namespace: String,
        shard: Option<String>,
    ) -> Result<Self, Error> {
        let key = CacheKey {
            kind: controller_plugin::kind(),
            namespace: Some(namespace.clone()),
            filter: Filter::All,
            full: true,
        };
        let resources = host.caches().informer(&key, &host.api);
        let changes = Arc::<Changes>::default();
        resources.cache().listen(&(Arc::downgrade(&changes) as Weak<dyn Listener>));
        resources.settled().await.map_err(|error| match error.cause {
            Cause::NotInstalled => {
                Error { message: format!("{error}: the Helm chart has it, and so has crds/"), ..error }
            }
            _ => error,
        })?;
        let own_user = host.api.user_name().await?;
        let context = Arc::new(Context { host, webhooks, residents, sandbox, registries, namespace, shard, own_user });
        Ok(Self { context, resources, parsed: Arc::default(), changes })
    }

    /// None while the list is not known, which is no reason to stop anything.
    async fn list(&self) -> Option<Resources> {
        let all = self.parsed.update(self.resources.candidates(None, &Selector::default()).await.ok()?);
        let ours = all.values().filter(|resource| self.context.is_in_shard(resource));
        let digests = ours.flat_map(|it| {
            // An undo must work while the registry is down.
            let recorded = it.status.rollout.iter().map(|rollout| &rollout.target).chain(&it.status.previous);
            it.status
                .active_digest
                .iter()
                .chain(it.candidate().map(|it| &it.digest))
                .chain(recorded.map(|it| &it.digest))
        });
        self.context.registries.pin(digests.cloned().collect());
        Some(all)
    }

    /// Serves this shard's hooks, whether or not this replica leads, until the handle is dropped.
    pub fn serve_hooks(&self) -> AbortOnDropHandle<()> {
        let operator = self.clone();
        let changes = Arc::<Changes>::default();
        self.resources.cache().listen(&(Arc::downgrade(&changes) as Weak<dyn Listener>));
        self.context.webhooks.set_loaded(Err("the plugins' hooks are loading".into()));
        AbortOnDropHandle::new(tokio::spawn(async move {
            let mut loaders = Loaders::default();
            let assignments = Assignments::new(&operator.context);
            loop {
                if let Some(all) = operator.list().await {
                    assignments.update(&operator.context, &all);
                    operator.context.webhooks.set_loaded(loaders.update(&operator.context, &all));
                }
                tokio::select! {
                    () = changes.0.notified() => {}
                    () = loaders.progress.notified() => {}
                }
            }
        }))
    }

    /// For a standby: keeps the leader's revisions pulled and compiled, and reports whether it could run them all.
    pub async fn stand_by(&self, set_ready: impl Fn(Result<(), String>)) -> ! {
        let mut standby = Standby::default();
        loop {
            if let Some(all) = self.list().await {
                set_ready(standby.update(&self.context, &all));
            }
            tokio::select! {
                () = self.changes.0.notified() => {}
                () = standby.progress.notified() => {}
            }
        }
    }

    /// As `lead`, for a host without leader election. While it has a ControllerPlugin it renews a Lease of its own.
    pub async fn lead_unelected(&self, stop: &CancellationToken) {
        let Context { host, namespace, shard, .. } = &*self.context;
        let mut has_lease = false;
        let renew = async {
            loop {
                let all = self.list().await.unwrap_or_default();
                if all.values().any(|resource| self.context.is_in_shard(resource)) {
                    has_lease = true;
                    heartbeat(&host.api, namespace, shard.as_deref(), true).await;
                    tokio::time::sleep(HEARTBEAT_PERIOD).await;
                } else {
                    tokio::time::sleep(FIRST_HEARTBEAT_CHECK).await;
                }
            }
        };
        tokio::select! {
            () = self.lead(stop) => {}
            () = renew => {}
        }
        if has_lease {
            _ = tokio::time::timeout(LAST_HEARTBEAT_TIMEOUT, heartbeat(&host.api, namespace, shard.as_deref(), false))
                .await;
        }
    }

    /// Runs this shard's plugins until `stop`, and then lets their passes finish.
    pub async fn lead(&self, stop: &CancellationToken) {
        self.context.webhooks.lead();
        let updates = watch::Sender::new(Resources::default());
        let mut supervisors = JoinSet::new();
        let mut names = HashMap::new();
        while !stop.is_cancelled() {
            if let Some(all) = self.list().await {
                updates.send_replace(all.clone());
                // A ControllerPlugin that was recreated waits until the old one's passes have ended.
                for resource in
                    all.values().filter(|resource| self.context.is_in_shard(resource) && !resource.is_released())
                {
                    if !names.values().any(|name| name == resource.name()) {
                        let supervisor = Supervisor::new(self.context.clone(), resource.clone(), updates.subscribe());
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
