//! The TLS port.

use std::{convert::Infallible, io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use hyper::{
    header::{CONNECTION, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::{
    ServerConfig,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
};
use tokio_rustls::TlsAcceptor;
use tracing::Instrument;

use crate::{certificate::provider, routing::answer, webhooks::Webhooks};

const CONNECTIONS: usize = 1024;
const HEADER_BYTES: usize = 64 * 1024;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server closes an idle connection after 90 s. If the host did so first, a request could cross with that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

struct Resolver(Arc<Webhooks>);

impl std::fmt::Debug for Resolver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Resolver")
    }
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.tls.read().serving.as_ref().map(|serving| serving.key.clone())
    }
}

pub(crate) fn start(webhooks: Arc<Webhooks>, address: &str) -> io::Result<SocketAddr> {
    let listener = windlass_runtime::bind(address)?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let builder = ServerConfig::builder_with_provider(provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let config = builder.with_no_client_auth().with_cert_resolver(Arc::new(Resolver(webhooks.clone())));
    let accepting = accept(webhooks, TcpListener::from_std(listener)?, Arc::new(config).into());
    tokio::spawn(accepting.instrument(tracing::Span::none()));
    tracing::info!(%address, "serving webhooks");
    Ok(address)
}

async fn accept(webhooks: Arc<Webhooks>, listener: TcpListener, tls: TlsAcceptor) {
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    let next = || async { (places.clone().acquire_owned().await, listener.accept().await) };
    while let Some((place, accepted)) = webhooks.closing.run_until_cancelled(next()).await {
        let Ok((stream, _)) = accepted else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let connection = converse(webhooks.clone(), stream, tls.clone());
        webhooks.connections.spawn(async move {
            connection.await;
            drop(place);
        });
    }
}

async fn converse(webhooks: Arc<Webhooks>, stream: TcpStream, tls: TlsAcceptor) {
    _ = stream.set_nodelay(true);
    let stream = match tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) => return tracing::debug!(%error, "a TLS handshake failed"),
        Err(_) => return,
    };
    let service = service_fn(|request| async {
        let mut response = answer(&webhooks, request).await;
        if webhooks.draining.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(HEADER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if webhooks.closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
