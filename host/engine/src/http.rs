//! A plugin's calls to services outside the cluster.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::{
    Certificate, Client, Method, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse},
    },
    crd::controller_plugin::Policy,
    journal::not_sent,
    plugin::origin::AllowList,
    text::cut,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const CLIENTS: usize = 32;
/// With these a request could reach another site behind an allowed address, or smuggle a second request.
const RESERVED_HEADERS: [HeaderName; 4] =
    [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::UPGRADE];

pub struct Http {
    allow: Arc<AllowList>,
    roots: Vec<Certificate>,
    body_bytes: usize,
    /// By scheme and port, which a resolver must know and is not told.
    clients: Mutex<HashMap<(String, u16), Client>>,
}

/// Checks the addresses that are really dialled, so that a name cannot lead to a local one.
struct Guard {
    allow: Arc<AllowList>,
    scheme: String,
    port: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("not permitted: the name resolves to a loopback or link-local address, which http.allow must list literally")]
struct LocalAddress;

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let allow = self.allow.clone();
        let scheme = self.scheme.clone();
        let port = self.port;
        Box::pin(async move {
            let resolved = tokio::net::lookup_host((name.as_str(), port)).await?;
            let allowed: Vec<SocketAddr> =
                resolved.filter(|address| allow.may_dial(&scheme, name.as_str(), port, address.ip())).collect();
            if allowed.is_empty() { Err(LocalAddress.into()) } else { Ok(Box::new(allowed.into_iter()) as Addrs) }
        })
    }
}

/// Checks what `Spec::policy` cannot.
pub fn check_policy(policy: &Policy) -> Result<(), Error> {
    Http::new(policy).map(drop)
}

impl Http {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        let parse = |pem: &String| {
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            roots.ok_or_else(|| Error::invalid("the CA bundle for HTTP holds no certificate; give it in PEM"))
        };
        Ok(Self {
            allow: policy.allow.clone().into(),
            roots: policy.ca_bundle.as_ref().map(parse).transpose()?.unwrap_or_default(),
            body_bytes: policy.limits.http_body_bytes,
            clients: Mutex::default(),
        })
    }

    /// A message names only the origin, since a path or a query may be a credential, as in a webhook's URL. It holds
    /// nothing that varies between identical failures.
    pub async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Error> {
        let url = Url::parse(&request.url).map_err(|error| Error::invalid(format!("the URL is not valid: {error}")))?;
        let subject = cut(&format!("{} {}", request.method, url.origin().ascii_serialization()), 500);
        self.exchange(url, request).await.map_err(|failure| failure.about(subject))
    }

    async fn exchange(&self, url: Url, request: HttpRequest) -> Result<HttpResponse, Error> {
        if !self.allow.allows(&url) {
            let message = "not permitted: add the origin to the ControllerPlugin's http.allow, or pass --allow-http";
            return Err(Error::new(Cause::NotDeclared, message));
        }
        self.check_size("request", request.body.len()).map_err(not_sent)?;
        let method = Method::from_bytes(request.method.to_ascii_uppercase().as_bytes())
            .ok()
            .filter(|method| method != Method::CONNECT);
        let method = method.ok_or_else(|| Error::invalid("that is not a method that can be sent"))?;
        let timeout = request.timeout.unwrap_or(DEFAULT_TIMEOUT).min(Duration::from_secs(3600));
        let failed = |error: reqwest::Error| classify(&error, timeout);
        let call = self.client(&url)?.request(method, url).headers(headers(&request.headers)?).body(request.body);
        let mut response = call.timeout(timeout).send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            self.check_size("response", body.len() + chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        let text = |(name, value): (&HeaderName, &HeaderValue)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        Ok(HttpResponse {
            status: response.status().as_u16(),
            headers: response.headers().iter().map(text).collect(),
            body,
        })
    }

    fn check_size(&self, what: &str, bytes: usize) -> Result<(), Error> {
        if bytes <= self.body_bytes {
            return Ok(());
        }
        let message =
            format!("the {what} body is past the limit of {} bytes; raise limits.httpBodySize", self.body_bytes);
        Err(Error::new(Cause::TooLarge, message))
    }

    fn client(&self, url: &Url) -> Result<Client, Error> {
        let scheme = url.scheme().to_owned();
        let port = url.port_or_known_default().unwrap_or_default();
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&(scheme.clone(), port)) {
            return Ok(client.clone());
        }
        // A proxy would do the dialling, out of the guard's sight.
        let builder = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("windlass/", env!("CARGO_PKG_VERSION")))
            .dns_resolver(Guard { allow: self.allow.clone(), scheme: scheme.clone(), port });
        let builder =
            if scheme == "https" { builder.tls_certs_merge(self.roots.clone()) } else { builder.tls_certs_only([]) };
        let client = builder.build().map_err(|error| classify(&error, DEFAULT_TIMEOUT))?;
        if clients.len() >= CLIENTS {
            clients.clear();
        }
        clients.insert((scheme, port), client.clone());
        Ok(client)
    }
}

fn headers(given: &[(String, String)]) -> Result<HeaderMap, Error> {
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let bad =
            || Error::invalid(format!("the header {:?} cannot be sent, or its value has a line break", cut(name, 100)));
        let name = HeaderName::try_from(name).ok().filter(|name| !RESERVED_HEADERS.contains(name)).ok_or_else(bad)?;
        headers.try_append(name, HeaderValue::from_bytes(value.as_bytes()).map_err(|_| bad())?).map_err(|_| bad())?;
    }
    Ok(headers)
}

fn classify(error: &reqwest::Error, timeout: Duration) -> Error {
    let mut root: &dyn std::error::Error = error;
    while let Some(source) = root.source() {
        root = source;
    }
    let message = root.to_string();
    if message == LocalAddress.to_string() {
        Error::new(Cause::NotDeclared, message)
    } else if error.is_timeout() {
        Error::new(Cause::TimedOut, format!("timeout: no answer within {timeout:?}"))
    } else if error.is_connect() {
        not_sent(Error::new(Cause::Unavailable, message))
    } else {
        Error::new(Cause::Unavailable, message)
    }
}
