//! A watch whose events carry the time of their arrival, so that nothing polls during a measurement.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Instant,
};

use reqwest::{Certificate, blocking::Client};
use serde_json::Value;
use windlass_cluster_tests::{Object, patience};

use crate::rig::Rig;

pub struct Watch(Receiver<(Instant, Value)>);

impl Watch {
    /// The changes to a kind in all namespaces, from now on.
    pub fn open(rig: &Rig, kind: &str) -> Self {
        let (plane, path) = (rig.plane(), rig.within("").path(kind, ""));
        let now = rig.request("GET", &format!("{path}?limit=1"), None).unwrap();
        let ca = Certificate::from_pem(plane.ca().as_bytes()).unwrap();
        let client = Client::builder().tls_certs_only([ca]).no_proxy().timeout(None).build().unwrap();
        let (url, token) = (plane.url() + &path, plane.administrator().token.clone());
        let connect = move |version: &str| {
            let request = client.get(format!("{url}?watch=true&resourceVersion={version}")).bearer_auth(&token);
            request.send().and_then(|response| response.error_for_status()).map(BufReader::new)
        };
        let mut version = now.resource_version().to_owned();
        let mut stream = connect(&version);
        let (sender, receiver) = channel();
        // It ends with the control plane, or at the first event that nobody waits for.
        thread::spawn(move || {
            while let Ok(events) = stream {
                for line in events.lines().map_while(Result::ok) {
                    let arrived = Instant::now();
                    let Ok(mut event) = serde_json::from_str::<Value>(&line) else { break };
                    version = event["object"].resource_version().into();
                    if event["type"] == "ERROR" || sender.send((arrived, event["object"].take())).is_err() {
                        return;
                    }
                }
                stream = connect(&version);
            }
        });
        Self(receiver)
    }

    /// The next changed object. `what` completes "waited for ...".
    #[track_caller]
    pub fn next(&self, what: &str) -> (Instant, Value) {
        self.0.recv_timeout(patience() * 2).unwrap_or_else(|error| panic!("waited for {what}: {error}"))
    }

    /// When this many different objects had been seen to fit.
    #[track_caller]
    pub fn until(&self, count: usize, what: &str, fits: impl Fn(&Value) -> bool) -> Instant {
        let mut seen = HashSet::new();
        loop {
            let (arrived, object) = self.next(what);
            if fits(&object) && seen.insert(object.uid().to_owned()) && seen.len() == count {
                return arrived;
            }
        }
    }
}
