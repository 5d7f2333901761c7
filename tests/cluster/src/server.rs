//! The loopback HTTP server under the stub and the proxy.

use std::{io, net::TcpListener, sync::Arc, sync::LazyLock};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::{
    RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_util::{either::Either, sync::CancellationToken};
use windlass_envtest::ServerCertificate;

pub(crate) static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    async fn read(request: hyper::Request<Incoming>) -> io::Result<Self> {
        let (head, body) = request.into_parts();
        let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
        Ok(Self {
            method: head.method.to_string(),
            path: head.uri.to_string(),
            headers: head.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect(),
            body: body.collect().await.map_err(io::Error::other)?.to_bytes(),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub code: u16,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

impl Answer {
    pub fn new(code: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { code, headers: Vec::new(), body: body.into().into() }
    }

    pub fn json(code: u16, body: Value) -> Self {
        Self::new(code, body.to_string()).header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The response, with another body.
    pub(crate) fn with_body(&self, body: UnsyncBoxBody<Bytes, io::Error>) -> Response {
        let start = hyper::Response::builder().status(self.code);
        self.headers.iter().fold(start, |response, (name, value)| response.header(name, value)).body(body).unwrap()
    }

    pub(crate) fn response(&self) -> Response {
        self.with_body(Full::new(self.body.clone()).map_err(io::Error::other).boxed_unsync())
    }
}

/// Dropping it closes the port and every connection.
pub(crate) struct Server {
    pub port: u16,
    closed: CancellationToken,
}

impl Server {
    /// An error from `handle` closes the connection with no answer. A request is handled to its end even if its
    /// client has gone.
    pub fn start<H, F>(tls: Option<TlsAcceptor>, handle: H) -> Self
    where
        H: Fn(Request) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = io::Result<Response>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), closed: CancellationToken::new() };
        let closed = server.closed.clone();
        let service = service_fn(move |request| {
            let handle = handle.clone();
            let closed = closed.clone();
            async move {
                let handling = closed.run_until_cancelled_owned(handle(Request::read(request).await?));
                tokio::spawn(handling).await?.unwrap_or_else(|| Err(io::ErrorKind::ConnectionAborted.into()))
            }
        });
        let closed = server.closed.clone();
        RUNTIME.spawn(closed.clone().run_until_cancelled_owned(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            loop {
                let Ok((stream, _)) = listener.accept().await else { continue };
                let tls = tls.clone();
                let service = service.clone();
                tokio::spawn(closed.clone().run_until_cancelled_owned(async move {
                    stream.set_nodelay(true)?;
                    let stream = match tls {
                        Some(tls) => Either::Left(tls.accept(stream).await?),
                        None => Either::Right(stream),
                    };
                    http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service)
                        .await
                        .map_err(io::Error::other)
                }));
            }
        }));
        server
    }
}

/// With `client_ca`, it demands a client certificate from that CA.
pub(crate) fn acceptor(server: &ServerCertificate, client_ca: Option<&str>) -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_slice(server.certificate.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(server.key.as_bytes()).unwrap();
    let provider = CryptoProvider::get_default().expect("a Test, which installs the TLS provider").clone();
    let versions = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions().unwrap();
    let clients = client_ca.map_or_else(WebPkiClientVerifier::no_client_auth, |ca| {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(ca.as_bytes()).unwrap()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    });
    let config = versions.with_client_cert_verifier(clients).with_single_cert(vec![certificate], key);
    Arc::new(config.unwrap()).into()
}

impl Drop for Server {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}
