//! A service outside the cluster, for plugins to call.

use std::sync::Arc;

use parking_lot::Mutex;
use windlass_envtest::ServerCertificate;

use crate::{
    Answer, Request,
    server::{Server, acceptor},
};

/// An HTTP server on loopback that records its requests. The handler may block.
pub struct Stub {
    server: Server,
    certificate: Option<ServerCertificate>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Stub {
    pub fn start(handle: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::new(None, None, handle)
    }

    /// The same with HTTPS, under a CA of its own.
    pub fn start_tls(handle: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::new(Some(ServerCertificate::new().unwrap()), None, handle)
    }

    /// The same, only for clients with a certificate from this CA.
    pub fn start_mutual_tls(client_ca: &str, handle: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::new(Some(ServerCertificate::new().unwrap()), Some(client_ca), handle)
    }

    fn new(
        certificate: Option<ServerCertificate>,
        client_ca: Option<&str>,
        handle: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let handle = Arc::new(handle);
        let record = requests.clone();
        let server = Server::start(certificate.as_ref().map(|it| acceptor(it, client_ca)), move |request| {
            record.lock().push(request.clone());
            let handle = handle.clone();
            async move { Ok(tokio::task::spawn_blocking(move || handle(&request)).await?.response()) }
        });
        Self { server, certificate, requests }
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Its origin, such as `http://127.0.0.1:8080`.
    pub fn url(&self) -> String {
        format!("http{}://127.0.0.1:{}", if self.certificate.is_some() { "s" } else { "" }, self.port())
    }

    /// The CA as PEM.
    pub fn ca(&self) -> &str {
        &self.certificate.as_ref().expect("a stub with TLS").ca
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }
}
