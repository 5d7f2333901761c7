//! `/metrics`, `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::{encoding::prometheus_text, registry::Registry};
use tokio::sync::Semaphore;

use crate::{error::Error, process_metrics::ProcessMetrics, thread::spawn_with_runtime};

const MAX_CONNECTIONS: usize = 128;
const MAX_REQUEST_BYTES: usize = 32 * 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);

/// What the endpoints report on. A failed check's text is the body of its 503.
pub trait Observed: Send + Sync + 'static {
    /// In Prometheus's text format.
    fn metrics(&self) -> String;
    fn live(&self) -> Result<(), String>;
    fn ready(&self) -> Result<(), String>;
}

#[derive(Clone, Copy)]
enum Port {
    Metrics,
    Probes,
}

/// Serves until the process ends. An address is `HOST:PORT`, `:PORT` for every interface, or `0` for off.
pub fn serve_endpoints(metrics_address: &str, probe_address: &str, observed: Arc<dyn Observed>) -> Result<(), Error> {
    for (port, name, flag, address) in [
        (Port::Metrics, "metrics", "--metrics-bind-address", metrics_address),
        (Port::Probes, "probes", "--health-probe-bind-address", probe_address),
    ] {
        if address == "0" {
            continue;
        }
        let failed = |cause| Error::Listen { flag, address: address.to_owned(), cause };
        let listener = bind(address).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        start(port, name, listener, observed.clone())?;
        tracing::info!(%address, "serving {name}");
    }
    Ok(())
}

/// `HOST:PORT`, or `:PORT` for every interface.
pub fn bind(address: &str) -> io::Result<TcpListener> {
    let Some(port) = address.strip_prefix(':') else { return TcpListener::bind(address) };
    let port: u16 = port.parse().map_err(|_| io::Error::other("the port is not a number up to 65535"))?;
    // The first takes both families, and fails where IPv6 is off.
    TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)))
}

/// Each port has a thread, so that a large scrape delays no probe.
fn start(port: Port, name: &'static str, listener: TcpListener, observed: Arc<dyn Observed>) -> Result<(), Error> {
    spawn_with_runtime(name, move || {
        let listener = listener.set_nonblocking(true).and_then(|()| tokio::net::TcpListener::from_std(listener));
        Ok(accept(port, listener.map_err(|cause| Error::Thread { name, cause })?, observed))
    })
}

async fn accept(port: Port, listener: tokio::net::TcpListener, observed: Arc<dyn Observed>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let observed = observed.clone();
        let service =
            service_fn(move |request| std::future::ready(Ok::<_, Infallible>(answer(port, &request, &*observed))));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIMEOUT)
            .max_buf_size(MAX_REQUEST_BYTES)
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            // A client that hangs up or stalls is not worth a log line.
            let _ = tokio::time::timeout(CONNECTION_TIMEOUT, connection).await;
            drop(place);
        });
    }
}

fn answer(port: Port, request: &Request<Incoming>, observed: &dyn Observed) -> Response<String> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        let mut response = plain(StatusCode::METHOD_NOT_ALLOWED, "use GET");
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let check = |result: Result<(), String>| match result {
        Ok(()) => plain(StatusCode::OK, "ok"),
        Err(reason) => plain(StatusCode::SERVICE_UNAVAILABLE, &reason),
    };
    match (port, request.uri().path()) {
        (Port::Probes, "/healthz") => check(observed.live()),
        (Port::Probes, "/readyz") => check(observed.ready()),
        (Port::Probes, _) => plain(StatusCode::NOT_FOUND, "this port serves /healthz and /readyz"),
        (Port::Metrics, "/metrics") => {
            let mut body = observed.metrics();
            let mut process = Registry::default();
            process.register_collector(Box::new(ProcessMetrics));
            prometheus_text::encode(&mut body, &process).expect("writing to a string cannot fail");
            respond(StatusCode::OK, prometheus_text::CONTENT_TYPE, body)
        }
        (Port::Metrics, _) => plain(StatusCode::NOT_FOUND, "this port serves /metrics"),
    }
}

fn plain(status: StatusCode, text: &str) -> Response<String> {
    respond(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{SocketAddr, TcpStream};

    use super::*;

    struct Loading;

    impl Observed for Loading {
        fn metrics(&self) -> String {
            String::new()
        }

        fn live(&self) -> Result<(), String> {
            Ok(())
        }

        fn ready(&self) -> Result<(), String> {
            Err("still loading".to_owned())
        }
    }

    fn probes() -> SocketAddr {
        let listener = bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        start(Port::Probes, "probes", listener, Arc::new(Loading)).unwrap();
        address
    }

    fn ask(address: SocketAddr, request: &str) -> String {
        let mut stream = TcpStream::connect(address).unwrap();
        write!(stream, "{request} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    #[test]
    fn a_failed_check_says_why() {
        let address = probes();
        assert!(ask(address, "GET /healthz?verbose").starts_with("HTTP/1.1 200"));
        let unready = ask(address, "GET /readyz");
        assert!(unready.starts_with("HTTP/1.1 503") && unready.ends_with("still loading\n"), "{unready}");
        assert!(ask(address, "GET /metrics").starts_with("HTTP/1.1 404"));
        assert!(ask(address, "POST /healthz").starts_with("HTTP/1.1 405"));
    }

    #[test]
    fn a_silent_client_holds_up_nobody_and_is_dropped() {
        let address = probes();
        let mut silent = TcpStream::connect(address).unwrap();
        assert!(ask(address, "GET /healthz").starts_with("HTTP/1.1 200"));
        silent.set_read_timeout(Some(CONNECTION_TIMEOUT * 2)).unwrap();
        silent.read_to_end(&mut Vec::new()).unwrap();
    }

    #[test]
    fn a_bad_or_taken_address_names_its_flag() {
        for address in ["8080", ":http", "", &probes().to_string()] {
            let error = serve_endpoints("0", address, Arc::new(Loading)).unwrap_err().to_string();
            assert!(error.starts_with("--health-probe-bind-address: cannot listen on"), "{error}");
        }
    }
}
