//! The connections to the API server, with a kubeconfig's address and credentials.
//!
//! kube's own client keeps every connection that a burst of requests has opened, each with its buffers.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, Request, Response};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{Body, ConfigExt, middleware::ExtraHeadersLayer};
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt, service_fn, util::BoxCloneSyncService};
use windlass_core::plugin::limits::KIB;

const IDLE_CONNECTIONS: usize = 32;
const LONGEST_IDLE: Duration = Duration::from_secs(10);
/// A connection keeps the largest read buffer that it has needed. This also bounds the headers of an answer.
const READ_BUFFER_BYTES: usize = 16 * KIB;

pub(crate) type AnswerBody = UnsyncBoxBody<Bytes, BoxError>;
type Client = BoxCloneSyncService<Request<Body>, Response<AnswerBody>, BoxError>;

pub(crate) const IMPERSONATE_USER: HeaderName = HeaderName::from_static("impersonate-user");

pub(crate) struct Transport {
    client: Client,
    /// The kubeconfig's `as`, `as-uid`, `as-groups` and `as-user-extra`.
    impersonation: ExtraHeadersLayer,
}

impl Transport {
    pub fn open(mut config: kube::Config) -> kube::Result<Self> {
        let impersonation = config.extra_headers_layer()?;
        let user = &mut config.auth_info;
        user.impersonate = None;
        user.impersonate_uid = None;
        user.impersonate_groups = None;
        user.impersonate_user_extra = None;
        Ok(Self { client: connect(config)?, impersonation })
    }

    /// A request that names a user of its own gets none of the kubeconfig's impersonation. The API server would add
    /// those groups, and so their permissions, to that user.
    pub async fn send(&self, request: Request<Body>) -> Result<Response<AnswerBody>, BoxError> {
        if request.headers().contains_key(IMPERSONATE_USER) {
            self.client.clone().oneshot(request).await
        } else {
            self.impersonation.layer(self.client.clone()).oneshot(request).await
        }
    }
}

fn connect(config: kube::Config) -> kube::Result<Client> {
    if config.proxy_url.is_some() {
        return through_proxy(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut tls = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    tls.set_connect_timeout(config.connect_timeout);
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(IDLE_CONNECTIONS)
        .pool_idle_timeout(LONGEST_IDLE)
        .http1_max_buf_size(READ_BUFFER_BYTES)
        .build(tls);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service.map_response(boxed)))
}

/// Only kube's client knows a kubeconfig's proxies.
fn through_proxy(mut config: kube::Config) -> kube::Result<Client> {
    // Its retries could send a write after the lease has been lost.
    config.default_retry = false;
    config.read_timeout = None;
    let client = kube::Client::try_from(config)?;
    Ok(Client::new(service_fn(move |request| {
        let client = client.clone();
        async move { Ok(boxed(client.send(request).await?)) }
    })))
}

fn boxed<B>(response: Response<B>) -> Response<AnswerBody>
where
    B: BodyExt<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    response.map(|body| body.map_err(Into::into).boxed_unsync())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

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

    async fn get(transport: &Transport) {
        let request = Request::get("/version").body(Body::empty()).unwrap();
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
        (config.proxy_url, config.auth_info.token) = (Some(proxy_url), Some("sesame".into()));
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
        assert!(heads[1].starts_with("GET /version") && heads[1].contains("Bearer sesame"), "{heads:?}");
    }
}
