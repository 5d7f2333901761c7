//! Requests to one repository with one source's credentials.
//!
//! oci-client buffers manifests and tokens without a limit, so reads are sent from here. A session lasts for one
//! operation, and its login goes with it: the connections that sessions share carry none.

use std::time::Duration;

use oci_client::{Reference, manifest::OciDescriptor, secrets::RegistryAuth};
use reqwest::{Response, StatusCode, Url, header};
use serde_json::Value;
use windlass_core::{plugin::limits::MIB, text::cut};

use crate::{
    Error, Progress,
    artifact::{digest_hex, digest_of, is_intact},
    config::Config,
    credentials::Login,
};

/// For a manifest, an index, a token or a signature. Registries need not store a larger manifest.
pub(crate) const DOCUMENT_BYTES: usize = 4 * MIB;
const ACCEPT: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

pub(crate) struct Session<'a> {
    pub image: Reference,
    pub plain_http: bool,
    pub auth: RegistryAuth,
    http: &'a reqwest::Client,
    config: &'a Config,
    origin: Url,
    logins: Vec<Login>,
    actions: &'static str,
    challenge: Option<Challenge>,
}

#[derive(Clone, Debug, PartialEq)]
enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

impl Challenge {
    fn parse<'h>(headers: impl Iterator<Item = &'h str>) -> Option<Self> {
        let mut found = None;
        for offer in headers.flat_map(http_auth::ChallengeParser::new).flatten() {
            let parameter = |wanted: &str| {
                let found = offer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
                found.map(|(_, value)| value.to_unescaped())
            };
            match (offer.scheme.to_ascii_lowercase().as_str(), parameter("realm")) {
                ("bearer", Some(realm)) => return Some(Self::Bearer { realm, service: parameter("service") }),
                ("basic", _) => found = Some(Self::Basic),
                _ => {}
            }
        }
        found
    }
}

impl<'a> Session<'a> {
    pub fn new(
        http: &'a reqwest::Client,
        config: &'a Config,
        image: Reference,
        plain_http: bool,
        logins: Vec<Login>,
    ) -> Result<Self, Error> {
        let origin = format!("{}://{}/v2/", if plain_http { "http" } else { "https" }, image.resolve_registry());
        let origin =
            Url::parse(&origin).map_err(|error| Error::Reference { image: image.whole(), cause: error.to_string() })?;
        let auth = RegistryAuth::Anonymous;
        Ok(Self { image, plain_http, auth, http, config, origin, logins, actions: "pull", challenge: None })
    }

    /// The registry and repository, with no tag.
    pub fn repository(&self) -> String {
        format!("{}/{}", self.image.registry(), self.image.repository())
    }

    fn url(&self, section: &str, name: &str) -> Url {
        let mut url = self.origin.clone();
        url.set_path(&format!("/v2/{}/{section}/{name}", self.image.repository()));
        url
    }

    /// Leaves in `auth` what a push must present.
    pub async fn log_in_to_push(&mut self) -> Result<(), Error> {
        self.actions = "pull,push";
        self.get(self.origin.clone(), self.config.timeout).await.map(drop)
    }

    /// The manifest of a tag or a digest, if there is one.
    pub async fn manifest(&mut self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let Some(response) = self.get(self.url("manifests", name), self.config.timeout).await? else { return Ok(None) };
        let what = format!("the manifest {name} of {}", self.repository());
        let body = self.document(response, &what).await?;
        if name.contains(':') && digest_of(&body) != name { Err(Error::Corrupt(what)) } else { Ok(Some(body)) }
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
    pub async fn blob(&mut self, blob: &OciDescriptor, progress: Option<&Progress>) -> Result<Vec<u8>, Error> {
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

    async fn document(&self, response: Response, what: &str) -> Result<Vec<u8>, Error> {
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
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failure(&error))? {
            if body.len() + chunk.len() > limit {
                return Ok(None);
            }
            body.extend_from_slice(&chunk);
            progress.inspect(|report| report(body.len() as u64, limit as u64));
        }
        Ok(Some(body))
    }

    /// Answers the registry's challenge with each login in turn. None if there is no such thing.
    async fn get(&mut self, url: Url, deadline: Duration) -> Result<Option<Response>, Error> {
        let mut logins = self.logins.clone().into_iter();
        loop {
            let request = self.http.get(url.clone()).header(header::ACCEPT, ACCEPT).timeout(deadline);
            let request = match &self.auth {
                RegistryAuth::Anonymous => request,
                RegistryAuth::Basic(user, password) => request.basic_auth(user, Some(password)),
                RegistryAuth::Bearer(token) => request.bearer_auth(token),
            };
            let response = request.send().await.map_err(|error| self.failure(&error))?;
            match response.status() {
                StatusCode::OK => return Ok(Some(response)),
                StatusCode::NOT_FOUND => return Ok(None),
                // A server that we were redirected to has no claim on the credentials.
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if response.url().origin() == url.origin() => {}
                status => return Err(self.refusal(status.as_u16())),
            }
            let offers = response.headers().get_all(header::WWW_AUTHENTICATE).iter().flat_map(|offer| offer.to_str());
            self.challenge = Challenge::parse(offers).or(self.challenge.take());
            self.auth = loop {
                let login = logins.next().ok_or_else(|| self.denied())?;
                if let Some(auth) = self.answer(login).await? {
                    break auth;
                }
            };
        }
    }

    /// None if this login is of no use.
    async fn answer(&self, login: Login) -> Result<Option<RegistryAuth>, Error> {
        match (&self.challenge, login) {
            (Some(Challenge::Bearer { realm, service }), login) => self.token(realm, service.as_deref(), &login).await,
            (_, Login::Password { user, password }) => Ok(Some(RegistryAuth::Basic(user, password))),
            (_, Login::Anonymous | Login::Identity(_)) => Ok(None),
        }
    }

    async fn token(&self, realm: &str, service: Option<&str>, login: &Login) -> Result<Option<RegistryAuth>, Error> {
        let realm = Url::parse(realm).ok().filter(|realm| realm.scheme() == "https" || self.plain_http);
        let realm = realm.ok_or_else(|| self.protocol("its token service is not an https address"))?;
        let scope = format!("repository:{}:{}", self.image.repository(), self.actions);
        let mut fields = Vec::from_iter(service.map(|service| ("service", service)));
        fields.push(("scope", &scope));
        let request = match login {
            Login::Anonymous => self.http.get(realm).query(&fields),
            Login::Password { user, password } => self.http.get(realm).query(&fields).basic_auth(user, Some(password)),
            Login::Identity(token) => {
                fields.extend([("grant_type", "refresh_token"), ("client_id", "windlass"), ("refresh_token", token)]);
                let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&fields).finish();
                self.http.post(realm).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
        };
        let response = request.timeout(self.config.timeout).send().await.map_err(|error| self.failure(&error))?;
        match response.status().as_u16() {
            200 => {}
            400 | 401 | 403 | 404 => return Ok(None),
            status => return Err(self.refusal(status)),
        }
        let answer: Value = serde_json::from_slice(&self.document(response, "the token").await?).unwrap_or_default();
        let is_token = |token: &&str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let token = ["token", "access_token"].iter().find_map(|field| answer[field].as_str().filter(is_token));
        let token = token.ok_or_else(|| self.protocol("its token service sent no token"))?;
        Ok(Some(RegistryAuth::Bearer(token.into())))
    }

    fn denied(&self) -> Error {
        let repository = self.repository();
        if self.logins == [Login::Anonymous] { Error::NoCredentials(repository) } else { Error::Denied(repository) }
    }

    pub fn protocol(&self, answer: &str) -> Error {
        Error::Protocol { registry: self.image.registry().into(), answer: answer.into() }
    }

    /// The body is left out: it may hold a request's id, or echo a credential.
    pub fn refusal(&self, status: u16) -> Error {
        let answer =
            StatusCode::from_u16(status).map_or_else(|_| status.to_string(), |status| format!("HTTP {status}"));
        match status {
            401 | 403 => self.denied(),
            408 | 429 | 500.. => Error::Unavailable { registry: self.image.registry().into(), answer },
            400 if self.plain_http => self.protocol(&format!("{answer}, as one with TLS does to plain HTTP")),
            _ => self.protocol(&answer),
        }
    }

    pub fn timeout(&self) -> Error {
        let [quiet, whole] = [self.config.timeout, self.config.transfer_timeout].map(humantime::format_duration);
        Error::Timeout { registry: self.image.registry().into(), after: format!("{quiet} ({whole} for a transfer)") }
    }

    /// Only the innermost cause is kept, since the outer ones hold URLs that may be signed.
    pub fn failure(&self, error: &reqwest::Error) -> Error {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_service_is_preferred_to_sending_the_password_each_time() {
        let offers = [r#"Basic realm="r""#, r#"bearer Realm="https://t.example/?a=1,b",service="r.example""#];
        let expected =
            Challenge::Bearer { realm: "https://t.example/?a=1,b".into(), service: Some("r.example".into()) };
        assert_eq!(Challenge::parse(offers.into_iter()), Some(expected));
        assert_eq!(Challenge::parse(offers.into_iter().take(1)), Some(Challenge::Basic));
        assert_eq!(Challenge::parse(["Negotiate", "\"\""].into_iter()), None);
    }
}
