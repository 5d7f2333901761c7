//! Requests to one repository with one source's credentials. Every answer is read under a size limit, which the OCI
//! client crates do not offer.
//!
//! A session lasts for one operation, and its login goes with it: the connections that sessions share carry none.

use std::{sync::Arc, time::Duration};

use oci_spec::distribution::Reference;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, header};
use serde_json::Value;
use windlass_core::{plugin::limits::MIB, rate_limit::doubling, text::cut};

use crate::{
    artifact::{Descriptor, digest_hex, digest_of, is_intact},
    challenge::{self, Challenge},
    config::Config,
    credentials::{Credentials, Logins},
    docker_config::Login,
    error::Error,
    manifest_cache::ManifestCache,
};

/// For a manifest, an index, a token or a signature. Registries need not store a larger manifest.
pub(crate) const DOCUMENT_BYTES: usize = 4 * MIB;
const ACCEPT: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const DIGEST: &str = "docker-content-digest";
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// Called with the bytes of a plugin that have been transferred, and its size.
pub type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// What all sessions share.
pub(crate) struct Client {
    pub config: Config,
    pub http: reqwest::Client,
    pub manifests: ManifestCache,
    /// How often a request is repeated that was answered with 408, 429 or 5xx.
    pub retries: u32,
}

pub(crate) struct Session<'a> {
    pub image: Reference,
    pub plain_http: bool,
    pub config: &'a Config,
    /// What a token must allow.
    pub actions: &'static str,
    client: &'a Client,
    origin: Url,
    credentials: Credentials,
    /// Looked up at the first challenge, so that a public plugin needs no credential helper.
    logins: Option<Logins>,
    challenge: Option<Challenge>,
    /// What requests present: a password, a bearer token or nothing.
    auth: Login,
}

impl<'a> Session<'a> {
    pub fn new(
        client: &'a Client,
        image: Reference,
        plain_http: bool,
        credentials: Credentials,
    ) -> Result<Self, Error> {
        let origin = format!("{}://{}/v2/", if plain_http { "http" } else { "https" }, image.resolve_registry());
        let origin =
            Url::parse(&origin).map_err(|error| Error::Reference { image: image.whole(), cause: error.to_string() })?;
        Ok(Self {
            image,
            plain_http,
            config: &client.config,
            actions: "pull",
            client,
            origin,
            credentials,
            logins: None,
            challenge: None,
            auth: Login::Anonymous,
        })
    }

    /// The registry and repository, with no tag.
    pub fn repository(&self) -> String {
        format!("{}/{}", self.image.registry(), self.image.repository())
    }

    pub fn url(&self, section: &str, name: &str) -> Url {
        let mut url = self.origin.clone();
        url.set_path(&format!("/v2/{}/{section}/{name}", self.image.repository()));
        url
    }

    /// The manifest of a tag or a digest, if there is one.
    pub async fn manifest(&mut self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let url = self.url("manifests", name);
        if let Some(known) = self.client.manifests.get(&url)
            && self.is_unchanged(&url, &known).await?
        {
            return Ok((!known.is_empty()).then_some(known));
        }
        let Some(response) = self.get(url.clone(), self.config.timeout).await? else {
            self.client.manifests.insert(url, &[]);
            return Ok(None);
        };
        let what = format!("the manifest {name} of {}", self.repository());
        let body = self.document(response, &what).await?;
        if name.contains(':') && digest_of(&body) != name {
            return Err(Error::Corrupt(what));
        }
        self.client.manifests.insert(url, &body);
        Ok(Some(body))
    }

    /// False also if a HEAD cannot tell: a registry need not send the digest, and a proxy may refuse the method.
    async fn is_unchanged(&mut self, url: &Url, known: &[u8]) -> Result<bool, Error> {
        let head = match self.send(Method::HEAD, url.clone(), |head| head.header(header::ACCEPT, ACCEPT)).await {
            Ok(head) => head,
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => return Ok(false),
        };
        match head.status().as_u16() {
            200 => Ok(!known.is_empty() && head.headers().get(DIGEST).is_some_and(|it| *it == digest_of(known))),
            404 => Ok(known.is_empty()),
            status @ (408 | 429 | 502..=504) => Err(self.status_error(status)),
            _ => Ok(false),
        }
    }

    /// One page of the referrers API, and the address of the next.
    pub async fn referrers(
        &mut self,
        digest: &str,
        page: Option<Url>,
    ) -> Result<Option<(Vec<u8>, Option<Url>)>, Error> {
        let url = page.unwrap_or_else(|| self.url("referrers", digest));
        let Some(response) = self.get(url, self.config.timeout).await? else { return Ok(None) };
        let link = response.headers().get(header::LINK).and_then(|link| link.to_str().ok()).unwrap_or_default();
        let next = link.split(',').find(|link| link.contains("next")).and_then(|link| link.split(['<', '>']).nth(1));
        let next =
            next.and_then(|next| response.url().join(next).ok()).filter(|url| url.origin() == self.origin.origin());
        Ok(Some((self.document(response, "the list of referrers").await?, next)))
    }

    /// A blob that matches its descriptor, whose size the caller has checked. The descriptor's `urls` are never used.
    pub async fn blob(&mut self, blob: &Descriptor, progress: Option<&Progress>) -> Result<Vec<u8>, Error> {
        let what = format!("the layer {} of {}", cut(&blob.digest, 80), self.repository());
        let (Some(_), Ok(size)) = (digest_hex(&blob.digest), usize::try_from(blob.size)) else {
            return Err(Error::Corrupt(what));
        };
        let deadline = if progress.is_some() { self.config.transfer_timeout } else { self.config.timeout };
        let Some(response) = self.get(self.url("blobs", &blob.digest), deadline).await? else {
            return Err(Error::NotFound(what));
        };
        let body = self.body(response, size, progress).await?;
        body.filter(|body| is_intact(body, blob)).ok_or(Error::Corrupt(what))
    }

    pub async fn document(&self, response: Response, what: &str) -> Result<Vec<u8>, Error> {
        let body = self.body(response, DOCUMENT_BYTES, None).await?;
        body.ok_or_else(|| Error::TooLarge { what: what.into(), limit: DOCUMENT_BYTES })
    }

    /// None as soon as there is more than `limit`.
    async fn body(
        &self,
        mut response: Response,
        limit: usize,
        progress: Option<&Progress>,
    ) -> Result<Option<Vec<u8>>, Error> {
        let mut body = Vec::new();
        loop {
            let chunk =
                tokio::time::timeout(self.config.timeout, response.chunk()).await.map_err(|_| self.timeout())?;
            let Some(chunk) = chunk.map_err(|error| self.transport_error(&error))? else { return Ok(Some(body)) };
            if body.len() + chunk.len() > limit {
                return Ok(None);
            }
            body.extend_from_slice(&chunk);
            if let Some(report) = progress {
                report(body.len() as u64, limit as u64);
            }
        }
    }

    /// None if there is no such thing.
    async fn get(&mut self, url: Url, deadline: Duration) -> Result<Option<Response>, Error> {
        let response = self.send(Method::GET, url, |get| get.header(header::ACCEPT, ACCEPT).timeout(deadline)).await?;
        match response.status().as_u16() {
            200 => Ok(Some(response)),
            404 => Ok(None),
            status => Err(self.status_error(status)),
        }
    }

    /// Answers the registry's challenge with each login in turn. `complete` adds the headers and the body to each try.
    pub async fn send(
        &mut self,
        method: Method,
        url: Url,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Error> {
        let mut next_login = 0;
        loop {
            let request = || {
                let request = self.client.http.request(method.clone(), url.clone()).timeout(self.config.timeout);
                complete(match &self.auth {
                    Login::Password { user, password } => request.basic_auth(user, Some(password)),
                    Login::Bearer(token) => request.bearer_auth(token),
                    Login::Anonymous | Login::Identity(_) => request,
                })
            };
            let response = self.send_with_retries(request).await?;
            let is_refused = matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
            // A server that we were sent on to may not choose where the credentials go.
            if !is_refused || response.url().origin() != self.origin.origin() {
                return Ok(response);
            }
            let offers = response.headers().get_all(header::WWW_AUTHENTICATE).iter().flat_map(|offer| offer.to_str());
            self.challenge = Challenge::parse(offers).or(self.challenge.take());
            if self.logins.is_none() {
                self.logins = Some(self.credentials.logins(&self.image).await);
            }
            self.auth = loop {
                let login = self.logins.as_ref().and_then(|logins| logins.to_try.get(next_login));
                let login = login.ok_or_else(|| self.denied())?;
                next_login += 1;
                if let Some(auth) = self.answer(login).await? {
                    break auth;
                }
            };
        }
    }

    async fn send_with_retries(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, Error> {
        let mut retries = 0;
        loop {
            let (http, request) = request().build_split();
            let request = request.map_err(|error| self.transport_error(&error))?;
            // Only an upload may take longer than one timeout to be answered.
            let patience =
                if request.method() == Method::PUT { self.config.transfer_timeout } else { self.config.timeout };
            let response = tokio::time::timeout(patience, http.execute(request)).await.map_err(|_| self.timeout())?;
            let response = response.map_err(|error| self.transport_error(&error))?;
            if retries == self.client.retries || !matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504) {
                return Ok(response);
            }
            let asked = response.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            let wait = asked.map_or(doubling(FIRST_RETRY, retries, LONGEST_RETRY), Duration::from_secs);
            if wait > LONGEST_RETRY {
                return Ok(response);
            }
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }

    /// What to present for this login. None if it is of no use.
    async fn answer(&self, login: &Login) -> Result<Option<Login>, Error> {
        match (&self.challenge, login) {
            (_, Login::Bearer(_)) => Ok(Some(login.clone())),
            (Some(Challenge::Bearer { realm, service, scopes }), _) => {
                self.token(realm, service.as_deref(), scopes, login).await
            }
            (_, Login::Password { .. }) => Ok(Some(login.clone())),
            (_, Login::Anonymous | Login::Identity(_)) => Ok(None),
        }
    }

    async fn token(
        &self,
        realm: &str,
        service: Option<&str>,
        asked: &[String],
        login: &Login,
    ) -> Result<Option<Login>, Error> {
        let realm = Url::parse(realm).ok().filter(|realm| realm.scheme() == "https" || self.plain_http);
        let realm = realm.ok_or_else(|| self.protocol("its token service is not an https address"))?;
        let own = format!("repository:{}:{}", self.image.repository(), self.actions);
        let scopes = challenge::scopes(&own, asked);
        let request = || {
            let mut fields = Vec::from_iter(service.map(|service| ("service", service)));
            // OAuth has the scopes in one field, and Docker's token protocol has a field for each.
            if let Login::Identity(token) = login {
                let scope = scopes.join(" ");
                let mut form = url::form_urlencoded::Serializer::new(String::new());
                form.extend_pairs(fields).append_pair("scope", &scope).append_pair("refresh_token", token);
                form.extend_pairs([("grant_type", "refresh_token"), ("client_id", "windlass")]);
                let post = self.client.http.post(realm.clone());
                return post.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.finish());
            }
            fields.extend(scopes.iter().map(|scope| ("scope", *scope)));
            let get = self.client.http.get(realm.clone()).query(&fields);
            if let Login::Password { user, password } = login { get.basic_auth(user, Some(password)) } else { get }
        };
        let response = self.send_with_retries(|| request().timeout(self.config.timeout)).await?;
        match response.status().as_u16() {
            200 => {}
            400 | 401 | 403 | 404 => return Ok(None),
            status => return Err(self.status_error(status)),
        }
        let answer: Value = serde_json::from_slice(&self.document(response, "the token").await?).unwrap_or_default();
        let is_token = |token: &&str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let token = ["token", "access_token"].iter().find_map(|field| answer[field].as_str().filter(is_token));
        let token = token.ok_or_else(|| self.protocol("its token service sent no token"))?;
        Ok(Some(Login::Bearer(token.into())))
    }

    fn denied(&self) -> Error {
        match &self.logins {
            Some(Logins { problem: Some(problem), .. }) => Error::Credentials(problem.clone()),
            Some(logins) if logins.to_try != [Login::Anonymous] => Error::Denied(self.repository()),
            _ => Error::NoCredentials(self.repository()),
        }
    }

    pub fn protocol(&self, answer: &str) -> Error {
        Error::Protocol { registry: self.image.registry().into(), answer: answer.into() }
    }

    /// The body is left out: it may hold a request's id, or echo a credential.
    pub fn status_error(&self, status: u16) -> Error {
        let answer =
            StatusCode::from_u16(status).map_or_else(|_| status.to_string(), |status| format!("HTTP {status}"));
        match status {
            401 | 403 => self.denied(),
            408 | 429 | 500.. => Error::Unavailable { registry: self.image.registry().into(), answer },
            400 if self.plain_http => self.protocol(&format!("{answer}, as one with TLS does to plain HTTP")),
            _ => self.protocol(&answer),
        }
    }

    fn timeout(&self) -> Error {
        let [quiet, whole] = [self.config.timeout, self.config.transfer_timeout].map(humantime::format_duration);
        Error::Timeout { registry: self.image.registry().into(), after: format!("{quiet} ({whole} for a transfer)") }
    }

    /// Only the innermost cause is kept, since the outer ones hold URLs that may be signed.
    fn transport_error(&self, error: &reqwest::Error) -> Error {
        let registry = self.image.registry().to_owned();
        let mut cause: &(dyn std::error::Error + 'static) = error;
        // An I/O error's `source` skips the error that it wraps.
        while let Some(inner) = cause
            .downcast_ref::<std::io::Error>()
            .and_then(|io| io.get_ref().map(|inner| inner as &(dyn std::error::Error + 'static)))
            .or_else(|| cause.source())
        {
            cause = inner;
        }
        match cause.downcast_ref::<rustls::Error>() {
            _ if error.is_timeout() => self.timeout(),
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::ExpiredContext { .. })) => {
                Error::Tls { registry, cause: "its certificate has expired".into() }
            }
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::NotValidYetContext { .. })) => {
                Error::Tls { registry, cause: "its certificate is not valid yet".into() }
            }
            Some(tls) => Error::Tls { registry, cause: cut(&tls.to_string(), 300) },
            None if error.is_connect() => Error::Unreachable { registry, cause: cut(&cause.to_string(), 300) },
            None if error.is_redirect() => self.protocol("too many redirects"),
            None => {
                Error::Unreachable { registry, cause: "the connection broke off, so the answer is truncated".into() }
            }
        }
    }
}
