//! What all endpoints of one process share: the port and the certificate.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use windlass_cluster::{Cache, Listener};
use windlass_core::{
    abi::error::Error,
    object::{Key, Object},
};
use windlass_engine::{Host, Sample, Sampled};

use crate::{bundle::Bundle, certificate::Certificate, endpoint::Endpoint, keeper::Keeper, server};

/// For a Service to stop sending requests to a Pod that has ceased to be ready.
const DRAIN: Duration = Duration::from_secs(5);
const LAST_REQUESTS: Duration = Duration::from_secs(10);

pub enum CertificateSource {
    /// A Secret that the leader fills and renews. The name of its Service is always covered.
    Own(Key),
    /// A Secret that someone else keeps.
    Given(Key),
    /// For a process that is alone. The API server reaches it at this URL, or else at its own address.
    Memory { url: Option<String> },
}

pub struct Webhooks {
    pub(crate) host: Arc<Host>,
    address: String,
    pub(crate) source: CertificateSource,
    listening: Mutex<Option<Result<SocketAddr, String>>>,
    endpoints: RwLock<HashMap<String, Weak<Endpoint>>>,
    pub(crate) tls: RwLock<Tls>,
    /// An error while a plugin's hooks are missing here.
    loaded: Mutex<Result<(), String>>,
    pub(crate) changes: Arc<Changes>,
    pub(crate) leads: AtomicBool,
    pub(crate) draining: CancellationToken,
    pub(crate) closing: CancellationToken,
    pub(crate) connections: TaskTracker,
}

/// What the keeper has found.
#[derive(Default)]
pub(crate) struct Tls {
    pub serving: Option<Certificate>,
    /// Why the certificate cannot be read or renewed.
    pub error: Option<String>,
    /// Whether the API server has once been known to trust this replica.
    pub is_trusted: bool,
}

/// Wakes the keeper.
#[derive(Default)]
pub(crate) struct Changes(pub Notify);

impl Listener for Changes {
    fn changed(&self, _: &Cache, _: Option<&Object>, _: Option<&Object>) {
        self.0.notify_one();
    }

    fn availability_changed(&self, _: &Cache) {
        self.0.notify_one();
    }
}

impl Sample for Webhooks {
    /// While no plugin has hooks the certificate is not renewed, and its end does no harm.
    fn sample(&self, sampled: &Sampled) {
        let is_needed = self.endpoints.read().values().any(|endpoint| endpoint.strong_count() > 0);
        if is_needed && let Some(validity) = self.tls.read().serving.as_ref().and_then(Certificate::validity) {
            sampled.set_certificate(validity);
        }
    }
}

impl Webhooks {
    /// `address` is `HOST:PORT`, `:PORT`, or `0` for off. Nothing is opened before a plugin has hooks.
    pub fn new(host: Arc<Host>, address: &str, source: CertificateSource) -> Arc<Self> {
        let webhooks = Arc::new(Self {
            host,
            address: address.into(),
            source,
            listening: Mutex::default(),
            endpoints: RwLock::default(),
            tls: RwLock::default(),
            loaded: Mutex::new(Ok(())),
            changes: Arc::default(),
            leads: false.into(),
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
            connections: TaskTracker::new(),
        });
        webhooks.host.register(Arc::downgrade(&webhooks) as Weak<dyn Sample>);
        webhooks
    }

    /// The endpoint for the configurations of this name. It is served for as long as someone holds it.
    pub fn open(self: &Arc<Self>, name: &str) -> Arc<Endpoint> {
        _ = self.listen();
        let mut endpoints = self.endpoints.write();
        endpoints.retain(|_, endpoint| endpoint.strong_count() > 0);
        endpoints.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let endpoint = Arc::new(Endpoint::new(self.clone(), name));
            endpoints.insert(name.into(), Arc::downgrade(&endpoint));
            endpoint
        })
    }

    pub fn find(&self, name: &str) -> Option<Arc<Endpoint>> {
        self.endpoints.read().get(name)?.upgrade()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Endpoint>> {
        self.endpoints.read().values().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn is_off(&self) -> bool {
        self.address == "0"
    }

    /// Opens the port unless it is open.
    pub(crate) fn listen(self: &Arc<Self>) -> Result<SocketAddr, String> {
        if self.is_off() {
            return Err("this host serves no hooks, since its --webhook-bind-address is 0".into());
        }
        let mut listening = self.listening.lock();
        if let Some(Ok(address)) = *listening {
            return Ok(address);
        }
        if listening.is_none() {
            tokio::spawn(Keeper::new(self.clone()).run());
        }
        let opened = server::start(self.clone(), &self.address).map_err(|cause| {
            format!(
                "--webhook-bind-address: cannot listen on {:?}: {cause}; give a free HOST:PORT or :PORT",
                self.address
            )
        });
        listening.insert(opened).clone()
    }

    /// The CAs of the certificate in service, once there is one.
    pub(crate) async fn authorities(&self) -> Result<Bundle, Error> {
        loop {
            match &*self.tls.read() {
                Tls { serving: Some(serving), .. } => return Ok(serving.authorities.clone()),
                Tls { error: Some(error), .. } => return Err(Error::invalid(error)),
                _ => {}
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// From now on this process renews the certificate and writes the CA bundles.
    pub fn lead(&self) {
        self.leads.store(true, Ordering::SeqCst);
        self.changes.0.notify_one();
    }

    pub fn is_serving(&self) -> bool {
        matches!(*self.listening.lock(), Some(Ok(_)))
    }

    pub fn set_loaded(&self, loaded: Result<(), String>) {
        *self.loaded.lock() = loaded;
    }

    /// Where the API server reaches a process that is behind no Service.
    pub(crate) fn own_url(self: &Arc<Self>) -> Result<String, String> {
        if let CertificateSource::Memory { url: Some(url) } = &self.source {
            return Ok(url.clone());
        }
        let address = self.listen()?;
        let own = if address.ip().is_unspecified() { ([127, 0, 0, 1], address.port()).into() } else { address };
        Ok(format!("https://{own}"))
    }

    /// An error while a request to this process would fail.
    pub fn readiness(self: &Arc<Self>) -> Result<(), String> {
        if self.draining.is_cancelled() {
            return Err("it is shutting down".into());
        }
        if self.is_off() {
            return Ok(());
        }
        self.loaded.lock().clone()?;
        if self.all().is_empty() {
            return Ok(());
        }
        self.listen()?;
        let tls = self.tls.read();
        let waiting = || "the API server does not trust the webhooks' certificate yet".to_owned();
        if tls.is_trusted { Ok(()) } else { Err(tls.error.clone().unwrap_or_else(waiting)) }
    }

    /// Fails readiness, and has each answer close its connection.
    pub fn start_draining(&self) {
        self.draining.cancel();
    }

    /// Answers until no more requests can be on their way, if that is asked for, and then finishes those under way.
    pub async fn close(&self, is_behind_service: bool) {
        self.start_draining();
        if is_behind_service && self.is_serving() {
            tokio::time::sleep(DRAIN).await;
        }
        self.closing.cancel();
        self.connections.close();
        _ = tokio::time::timeout(LAST_REQUESTS, self.connections.wait()).await;
    }
}
