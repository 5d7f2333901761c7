//! A plugin's calls to services outside the cluster.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::{
    Certificate, Client, Identity, Method, Proxy, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{ClientCertificate, HttpRequest, HttpResponse},
    },
    crd::controller_plugin::Policy,
    journal::not_sent,
    plugin::{origin::AllowList, proxy::HttpProxy},
    text::{cut, sha256_hex},
};
use windlass_sandbox::Share;

use crate::credentials::Credentials;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const CLIENTS: usize = 32;
/// Behind a proxy, the host's own resolver may never answer for an outside name.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
/// With these a request could reach another site behind an allowed address, or smuggle a second request.
const RESERVED_HEADERS: [HeaderName; 4] =
    [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::UPGRADE];

pub struct Http {
    allow: Arc<AllowList>,
    roots: Vec<Certificate>,
    body_bytes: usize,
    proxy: Option<HttpProxy>,
    clients: Mutex<HashMap<Route, Client>>,
    pub credentials: Credentials,
}

/// What requests must have in common to share connections.
#[derive(PartialEq, Eq, Hash)]
struct Route {
    /// A resolver must know the scheme and the port, and is not told.
    scheme: String,
    port: u16,
    is_proxied: bool,
    /// A hash of the client certificate and its key.
    identity: Option<String>,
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
            proxy: policy.proxy.clone(),
            clients: Mutex::default(),
            credentials: Credentials::default(),
        })
    }

    /// A message names only the origin, since a path or a query may be a credential, as in a webhook's URL. It holds
    /// nothing that varies between identical failures.
    pub async fn send(&self, request: HttpRequest, share: Option<&Share>) -> Result<HttpResponse, Error> {
        let url = Url::parse(&request.url).map_err(|error| Error::invalid(format!("the URL is not valid: {error}")))?;
        let subject = cut(&format!("{} {}", request.method, url.origin().ascii_serialization()), 500);
        self.exchange(url, request, share).await.map_err(|failure| failure.about(subject))
    }

    async fn exchange(&self, url: Url, request: HttpRequest, share: Option<&Share>) -> Result<HttpResponse, Error> {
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
        let proxy = self.proxy.as_ref().filter(|proxy| proxy.carries(&url));
        if proxy.is_some() {
            self.check_name(&url).await?;
        }
        let client = self.client(&url, proxy, request.client_certificate.as_ref())?;
        let call = client.request(method, url).headers(headers(&request.headers)?).body(request.body);
        let mut response = call.timeout(timeout).send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            self.check_size("response", body.len() + chunk.len())?;
            if let Some(share) = share {
                // The buffer doubles as it grows.
                share.borrow(2 * (body.len() + chunk.len())).await?;
            }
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

    /// A proxy dials out of the guard's sight, so this refuses what the host can see of a name. The rest is the proxy's.
    async fn check_name(&self, url: &Url) -> Result<(), Error> {
        let (Some(name), Some(port)) = (url.domain(), url.port_or_known_default()) else { return Ok(()) };
        let resolved = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((name, port))).await;
        let mut addresses = resolved.into_iter().flatten().flatten();
        match addresses.all(|address| self.allow.may_dial(url.scheme(), name, port, address.ip())) {
            true => Ok(()),
            false => Err(Error::new(Cause::NotDeclared, LocalAddress.to_string())),
        }
    }

    fn client(
        &self,
        url: &Url,
        proxy: Option<&HttpProxy>,
        certificate: Option<&ClientCertificate>,
    ) -> Result<Client, Error> {
        let scheme = url.scheme().to_owned();
        let port = url.port_or_known_default().unwrap_or_default();
        let mut clients = self.clients.lock();
        let pem = certificate.map(|it| format!("{}\n{}", it.chain, it.key));
        let identity = pem.as_ref().map(|pem| sha256_hex(pem.as_bytes()));
        let route = Route { scheme: scheme.clone(), port, is_proxied: proxy.is_some(), identity };
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        // The environment's proxy is for the host's own requests.
        let builder = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("windlass/", env!("CARGO_PKG_VERSION")));
        let proxy = proxy.map(|proxy| proxy.url(|name| std::env::var(name).ok()));
        let uses_tls = scheme == "https" || proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https");
        let builder = match proxy {
            Some(url) => builder.proxy(Proxy::all(url).map_err(|_| Error::invalid("the proxy cannot be used"))?),
            None => builder.dns_resolver(Guard { allow: self.allow.clone(), scheme: scheme.clone(), port }),
        };
        let builder = if uses_tls { builder.tls_certs_merge(self.roots.clone()) } else { builder.tls_certs_only([]) };
        let unusable =
            |_| Error::invalid("the client certificate cannot be used; give a chain and its private key in PEM");
        let client = match pem {
            Some(_) if scheme != "https" => return Err(Error::invalid("a client certificate needs an https URL")),
            Some(pem) => {
                builder.identity(Identity::from_pem(pem.as_bytes()).map_err(unusable)?).build().map_err(unusable)?
            }
            None => builder.build().map_err(|error| not_sent(classify(&error, DEFAULT_TIMEOUT)))?,
        };
        if clients.len() >= CLIENTS {
            clients.clear();
        }
        clients.insert(route, client.clone());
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
