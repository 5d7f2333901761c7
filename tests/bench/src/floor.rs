//! The least that converging can cost: Windlass's own writes, sent by a client that reads and decides nothing.

use std::{sync::Arc, time::Instant};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use reqwest::{Certificate, Client};
use serde_json::Value;
use windlass_cluster_tests::{Fault, Object, Request, on};

use crate::{
    kea,
    operator::{Launch, account},
    options::{Options, Side},
    rig::{HOST_NAMESPACE, Rig},
    shelf::Published,
    watch::Watch,
};

const WORKERS: usize = 16;

/// The writes that Windlass sent for one new parent.
pub struct Recording {
    parent: Value,
    writes: Vec<Request>,
}

/// What tells one parent's writes from another's. The resourceVersion is quoted, since it is only a few digits.
fn particulars(parent: &Value) -> [String; 4] {
    let version = format!("\"{}\"", parent.resource_version());
    [parent.name(), parent.text("/metadata/namespace"), parent.uid(), &version].map(String::from)
}

impl Recording {
    /// On a cluster of its own, through a proxy.
    pub fn make(options: &Options, plugin: &Published) -> Self {
        let (rig, mut parents) = kea::cluster(plugin, 1);
        let (proxy, writes) = (rig.proxy(), Arc::new(Mutex::new(Vec::new())));
        let recorded = writes.clone();
        let noting = on("write", "*").matching(move |request| {
            recorded.lock().extend((request.namespace != HOST_NAMESPACE).then(|| request.http.clone()));
            false
        });
        proxy.add(noting, Fault::Record);
        let watch = Watch::open(&rig, kea::KIND);
        let mut launch = Launch::towards(&proxy.url(), options, &rig, Side::Windlass);
        launch.wrap = None;
        let operator = launch.start();
        kea::wait_converged(&watch, 1);
        operator.stop();
        let writes = writes.lock().clone();
        Self { parent: parents.remove(0), writes }
    }

    fn requests_for(&self, parent: &Value, client: &Client, server: &str, token: &str) -> Vec<reqwest::Request> {
        let pairs = Vec::from_iter(particulars(&self.parent).into_iter().zip(particulars(parent)));
        let adapt = |text: &str| pairs.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
        let request = |write: &Request| {
            let mut request = client.request(write.method.parse().unwrap(), format!("{server}{}", adapt(&write.path)));
            for name in ["accept", "content-type"] {
                request = request.header(name, write.header(name).unwrap_or("*/*"));
            }
            let body = str::from_utf8(&write.body).expect("Windlass to send text, which the floor can adapt");
            request.bearer_auth(token).body(adapt(body)).build().unwrap()
        };
        self.writes.iter().map(request).collect()
    }

    /// Builds every request. The function that is returned sends them, and says when it began.
    pub fn prepare(&self, rig: &Rig, parents: &[Value]) -> impl FnOnce() -> Instant + use<> {
        let (server, token) = (rig.plane().url(), rig.service_account(account(Side::Floor)).token);
        let ca = Certificate::from_pem(rig.plane().ca().as_bytes()).unwrap();
        let client = Client::builder().tls_certs_only([ca]).no_proxy().build().unwrap();
        let batches = Vec::from_iter(parents.iter().map(|parent| self.requests_for(parent, &client, &server, &token)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        move || {
            let started = Instant::now();
            runtime.block_on(stream::iter(batches).for_each_concurrent(WORKERS, |batch| send_in_order(&client, batch)));
            started
        }
    }
}

async fn send_in_order(client: &Client, requests: Vec<reqwest::Request>) {
    for request in requests {
        let response = client.execute(request).await.unwrap();
        let status = response.status();
        let body = response.bytes().await.unwrap();
        assert!(status.is_success(), "a write of the floor got {status}: {}", String::from_utf8_lossy(&body));
    }
}
