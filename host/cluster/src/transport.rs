//! The connections to the API server, with a kubeconfig's address, proxy and credentials.
//!
//! The client is put together from kube's layers. kube's own keeps every connection that a burst of requests has opened,
//! each with its buffers, and never renews a certificate or a rejected token.

use std::{
    error::Error as StdError,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{HeaderName, Request, Response, StatusCode};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{AuthError, Body, ConfigExt},
};
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt, service_fn, util::BoxCloneSyncService};
use windlass_core::{
    abi::error::{Cause, Error},
    plugin::limits::KIB,
};

use crate::{
    credentials::{self, Credentials},
    proxy,
};

const IDLE_CONNECTIONS: usize = 32;
const LONGEST_IDLE: Duration = Duration::from_secs(10);
/// A connection keeps the largest read buffer that it has needed. This also bounds the headers of an answer.
const READ_BUFFER_BYTES: usize = 16 * KIB;
const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// Credentials that stay wrong must not run their plugin for every request.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) const IMPERSONATE_USER: HeaderName = HeaderName::from_static("impersonate-user");

pub type AnswerBody = UnsyncBoxBody<Bytes, BoxError>;
type Service = BoxCloneSyncService<Request<Body>, Response<AnswerBody>, BoxError>;

/// One connection pool, with the credentials that were loaded for it.
struct Client {
    service: Service,
    /// The same, with the kubeconfig's `as`, `as-uid`, `as-groups` and `as-user-extra`.
    as_configured: Service,
    hash_of_files: Option<u64>,
}

pub(crate) struct Transport {
    config: Config,
    client: Mutex<Arc<Client>>,
    files_checked: Mutex<Instant>,
    /// When the last renewal ended. It is locked while one runs.
    renewed: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

/// A client of kube's on connections of its own, with the same proxy and credentials as an `Api`. It never retries a
/// request that may have had an effect. Call this on the runtime that will use it.
pub fn kube_client(config: Config) -> Result<kube::Client, Error> {
    let namespace = config.default_namespace.clone();
    let transport = Transport::open(config)?;
    let service = service_fn(move |request: Request<Body>| {
        let transport = transport.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await.map_err(|error| Error::invalid(error.to_string()))?;
            transport.send(Request::from_parts(head, body)).await
        }
    });
    Ok(kube::Client::new(service, namespace))
}

impl Transport {
    pub fn open(config: Config) -> Result<Arc<Self>, Error> {
        let client = Client::new(&config).map_err(|why| {
            Error::invalid(format!("cannot use the kubeconfig for {}: {why}", proxy::address(&config.cluster_url)))
        })?;
        let files_checked = Mutex::new(Instant::now());
        Ok(Arc::new(Self { config, client: Mutex::new(client.into()), files_checked, renewed: Arc::default() }))
    }

    /// The API server's host and port.
    pub fn host(&self) -> &str {
        proxy::address(&self.config.cluster_url)
    }

    /// Renews credentials that have been rotated or are rejected.
    pub async fn send(self: &Arc<Self>, request: Request<Bytes>) -> Result<Response<AnswerBody>, Error> {
        let mut client = self.client.lock().clone();
        if self.files_have_changed(&client) {
            client = self.renew(&client).await.unwrap_or(client);
        }
        let mut answer = client.send(request.clone()).await;
        if answer.as_ref().is_ok_and(|response| response.status() == StatusCode::UNAUTHORIZED) {
            // The server has done nothing, so the request can be sent again.
            if let Some(renewed) = self.renew(&client).await {
                answer = renewed.send(request).await;
            }
        } else if answer.as_ref().is_err_and(|error| error.is::<AuthError>() || is_tls_error(&**error)) {
            // A gateway may refuse an expired certificate in the handshake.
            self.renew(&client).await;
        }
        answer.map_err(|error| self.unreachable(&*error))
    }

    fn files_have_changed(&self, client: &Client) -> bool {
        {
            let mut checked = self.files_checked.lock();
            if checked.elapsed() < FILE_CHECK_INTERVAL {
                return false;
            }
            *checked = Instant::now();
        }
        credentials::hash_of_files(&self.config).is_some_and(|hash| Some(hash) != client.hash_of_files)
    }

    /// Returns a client with newer credentials than `old`, if there is one. Open watches keep their connections.
    async fn renew(self: &Arc<Self>, old: &Arc<Client>) -> Option<Arc<Client>> {
        let mut renewed = self.renewed.clone().lock_owned().await;
        let is_current = Arc::ptr_eq(old, &self.client.lock());
        if is_current && renewed.is_none_or(|renewed| renewed.elapsed() > RENEWAL_INTERVAL) {
            let this = self.clone();
            // The task stores its own result, since a login may take longer than this request waits.
            let renewal = tokio::task::spawn_blocking(move || {
                match Client::new(&this.config) {
                    Ok(client) => *this.client.lock() = client.into(),
                    Err(error) => tracing::warn!(error, "cannot renew the credentials"),
                }
                *renewed = Some(Instant::now());
            });
            _ = renewal.await;
        }
        let current = self.client.lock().clone();
        (!Arc::ptr_eq(old, &current)).then_some(current)
    }

    pub fn unreachable(&self, error: &(dyn StdError + 'static)) -> Error {
        let mut message = format!("cannot reach the API server at {}", self.host());
        if let Some(proxy) = &self.config.proxy_url {
            message += &format!(" through the proxy {}", proxy::address(proxy));
        }
        let cause = match error.downcast_ref::<AuthError>() {
            Some(error) => credentials::describe_auth(error),
            None => causes(error).last().unwrap_or(error).to_string(),
        };
        message += &format!(": {cause}");
        if is_tls_error(error) {
            message += "; check the kubeconfig's certificate-authority and tls-server-name. Unlike kubectl's, the TLS \
                        library refuses a server certificate that is X.509 version 1, is itself a CA, or rests on a \
                        P-521 key: have such a certificate issued again";
        }
        Error::new(Cause::Unavailable, message)
    }
}

impl Client {
    fn new(config: &Config) -> Result<Self, String> {
        // Before they are loaded, so that a change in between is noticed at the next check.
        let hash_of_files = credentials::hash_of_files(config);
        let Credentials { authorization, tls } = Credentials::load(config)?;
        let tcp = proxy::connector(&config.cluster_url, config.proxy_url.as_ref(), &tls)?;
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = &config.tls_server_name {
            let name =
                ServerName::try_from(name.clone()).map_err(|_| format!("the tls-server-name {name:?} is no host"))?;
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(tcp));
        connector.set_connect_timeout(config.connect_timeout);
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(IDLE_CONNECTIONS)
            .pool_idle_timeout(LONGEST_IDLE)
            .http1_max_buf_size(READ_BUFFER_BYTES)
            .build(connector);
        let layered = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(authorization)
            .map_err(BoxError::from)
            .service(pool);
        let service = Service::new(layered.map_response(boxed));
        let impersonation = config.extra_headers_layer().map_err(|error| format!("cannot impersonate: {error}"))?;
        Ok(Self { as_configured: Service::new(impersonation.layer(service.clone())), service, hash_of_files })
    }

    /// A request that names a user of its own gets none of the kubeconfig's impersonation. The API server would add
    /// those groups, and so their permissions, to that user.
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'static, Result<Response<AnswerBody>, BoxError>> {
        let service =
            if request.headers().contains_key(IMPERSONATE_USER) { &self.service } else { &self.as_configured };
        Box::pin(service.clone().oneshot(request.map(Body::from)))
    }
}

fn boxed<B>(response: Response<B>) -> Response<AnswerBody>
where
    B: BodyExt<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    response.map(|body| body.map_err(Into::into).boxed_unsync())
}

/// The error and all that led to it. An `io::Error` does not give the error that it wraps as its source.
fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => error.source(),
    })
}

fn is_tls_error(error: &(dyn StdError + 'static)) -> bool {
    causes(error).any(|cause| cause.is::<rustls::Error>())
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::{TcpListener, TcpStream},
        sync::{Barrier, mpsc},
        time::timeout,
    };

    use super::*;

    const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";

    async fn listen() -> (TcpListener, http::Uri) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        (listener, url)
    }

    /// Empty once the client has closed the connection.
    async fn read_head(connection: &mut BufReader<TcpStream>) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && connection.read_line(&mut head).await.unwrap_or(0) > 0 {}
        head
    }

    async fn get(transport: &Arc<Transport>) {
        let request = Request::get("/version").body(Bytes::new()).unwrap();
        assert_eq!(transport.send(request).await.unwrap().status(), 200);
    }

    #[tokio::test]
    async fn a_burst_leaves_only_some_connections_open() {
        const BURST: usize = 100;
        let (listener, url) = listen().await;
        let (all_asked, (closing, mut closed)) = (Arc::new(Barrier::new(BURST)), mpsc::unbounded_channel());
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                let (mut connection, all_asked, closing) =
                    (BufReader::new(connection), all_asked.clone(), closing.clone());
                tokio::spawn(async move {
                    while !read_head(&mut connection).await.is_empty() {
                        all_asked.wait().await;
                        connection.write_all(OK).await.unwrap();
                    }
                    _ = closing.send(());
                });
            }
        });

        let transport = Transport::open(kube::Config::new(url)).unwrap();
        futures::future::join_all((0..BURST).map(|_| get(&transport))).await;
        for _ in IDLE_CONNECTIONS..BURST {
            timeout(LONGEST_IDLE / 2, closed.recv()).await.expect("the others are closed");
        }
        assert!(timeout(Duration::from_millis(100), closed.recv()).await.is_err(), "the rest are kept");
    }

    #[tokio::test]
    async fn a_kubeconfigs_proxy_carries_the_request_with_its_credentials() {
        let ((proxy, proxy_url), (_server, url)) = (listen().await, listen().await);
        let mut config = kube::Config::new(url.clone());
        config.proxy_url = Some(format!("http://me:p%40ss@{}", proxy_url.authority().unwrap()).parse().unwrap());
        config.auth_info.token = Some("sesame".into());
        let tunnel = async {
            let mut connection = BufReader::new(proxy.accept().await.unwrap().0);
            let mut heads = Vec::new();
            for _ in 0..2 {
                heads.push(read_head(&mut connection).await);
                connection.write_all(OK).await.unwrap();
            }
            heads
        };
        let transport = Transport::open(config).unwrap();
        let (heads, ()) = tokio::join!(tunnel, get(&transport));
        assert!(heads[0].starts_with(&format!("CONNECT {}", url.authority().unwrap())), "{heads:?}");
        assert!(heads[0].contains("Basic bWU6cEBzcw==") && !heads[0].contains("sesame"), "{heads:?}");
        assert!(heads[1].starts_with("GET /version") && heads[1].contains("Bearer sesame"), "{heads:?}");
    }
}
