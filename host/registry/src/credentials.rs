//! Which logins apply to a repository.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use docker_credential::{CredentialRetrievalError as Retrieval, DockerCredential};
use oci_client::Reference;
use serde::Deserialize;
use serde_json::Value;

use crate::Error;

/// Long enough for a person to unlock a keychain.
const HELPER_TIMEOUT: Duration = Duration::from_secs(120);

/// The default is anonymous. There is no `Debug`, so that none can be logged.
#[derive(Clone, Default)]
pub struct Credentials {
    entries: Arc<[(Pattern, Login)]>,
    ask_docker: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Login {
    Anonymous,
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token.
    Identity(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
}

/// A key of a Docker config: a host whose labels may hold `*`, a port, and the start of a repository's name.
struct Pattern {
    host: String,
    path: String,
}

impl Credentials {
    /// From the `.dockerconfigjson` or `.dockercfg` values of pull Secrets. Credential helpers in them are ignored.
    pub fn from_docker_configs(configs: &[Vec<u8>]) -> Result<Self, Error> {
        let mut entries = Vec::new();
        for (index, config) in configs.iter().enumerate() {
            // The parser's own message would quote the Secret.
            entries.extend(parse(config).ok_or_else(|| {
                Error::Credentials(format!(
                    "pull Secret {} of {} is not a Docker config; make it with `kubectl create secret docker-registry`",
                    index + 1,
                    configs.len()
                ))
            })?);
        }
        entries.sort_by_key(|(pattern, _)| (pattern.host.contains('*'), std::cmp::Reverse(pattern.path.len())));
        Ok(Self { entries: entries.into(), ask_docker: false })
    }

    /// The user's own logins: Docker's config and its credential helpers, then Podman's.
    pub fn from_environment() -> Self {
        Self { ask_docker: true, ..Self::default() }
    }

    /// The logins to try, the most specific first. There is always one.
    pub(crate) async fn logins(&self, image: &Reference) -> Result<Vec<Login>, Error> {
        if self.ask_docker {
            let registry = image.registry().to_owned();
            let asked =
                tokio::time::timeout(HELPER_TIMEOUT, tokio::task::spawn_blocking(move || ask_docker(&registry)));
            let silent = || Error::Credentials("Docker's credential helper did not answer; check that it works".into());
            return Ok(vec![asked.await.ok().and_then(Result::ok).ok_or_else(silent)??]);
        }
        let mut logins = Vec::new();
        for (_, login) in self.entries.iter().filter(|(pattern, _)| pattern.covers(image)) {
            if !logins.contains(login) {
                logins.push(login.clone());
            }
        }
        Ok(if logins.is_empty() { vec![Login::Anonymous] } else { logins })
    }
}

fn ask_docker(registry: &str) -> Result<Login, Error> {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let lookups = [
        (docker_credential::get_credential as fn(&str) -> _, server),
        (docker_credential::get_podman_credential, registry),
    ];
    for (lookup, server) in lookups {
        let problem = match lookup(server) {
            Ok(DockerCredential::UsernamePassword(user, password)) if user.is_empty() && password.is_empty() => {
                continue;
            }
            Ok(DockerCredential::UsernamePassword(user, password)) => return Ok(Login::Password { user, password }),
            Ok(DockerCredential::IdentityToken(token)) => return Ok(Login::Identity(token)),
            // A missing file is reported as one that cannot be read.
            Err(Retrieval::NoCredentialConfigured | Retrieval::ConfigNotFound | Retrieval::ConfigReadError) => continue,
            Err(Retrieval::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => continue,
            Err(Retrieval::HelperFailure { helper, .. }) => format!("{helper} failed"),
            Err(other) => other.to_string().to_lowercase(),
        };
        return Err(Error::Credentials(format!(
            "{problem}; check Docker's config.json and log in to {registry} again"
        )));
    }
    Ok(Login::Anonymous)
}

fn parse(config: &[u8]) -> Option<Vec<(Pattern, Login)>> {
    let mut config: serde_json::Map<String, Value> = serde_json::from_slice(config).ok()?;
    // The older form is the map of registries alone.
    let is_newer = ["auths", "credsStore", "credHelpers"].iter().any(|field| config.contains_key(*field));
    let auths = if is_newer { config.remove("auths").unwrap_or_default() } else { config.into() };
    let mut entries = Vec::new();
    for (key, entry) in serde_json::from_value::<Option<BTreeMap<String, Entry>>>(auths).ok()?.unwrap_or_default() {
        let given = |field: Option<String>| field.filter(|text| !text.is_empty());
        let login = match (given(entry.identitytoken), given(entry.auth), given(entry.password)) {
            (Some(token), _, _) => Login::Identity(token),
            (None, Some(auth), _) => {
                let auth = auth.replace(['\r', '\n'], "");
                let pair = String::from_utf8(STANDARD_NO_PAD.decode(auth.trim_end_matches('=')).ok()?).ok()?;
                let (user, password) = pair.split_once(':')?;
                Login::Password { user: user.into(), password: password.into() }
            }
            (None, None, Some(password)) => Login::Password { user: entry.username.unwrap_or_default(), password },
            (None, None, None) => continue,
        };
        entries.push((Pattern::new(&key), login));
    }
    Some(entries)
}

impl Pattern {
    fn new(key: &str) -> Self {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest);
        let (host, path) = key.split_once('/').unwrap_or((key, ""));
        let path = path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path);
        let host = if matches!(host, "index.docker.io" | "registry-1.docker.io") { "docker.io" } else { host };
        Self { host: host.to_ascii_lowercase(), path: path.into() }
    }

    fn covers(&self, image: &Reference) -> bool {
        fn split(host: &str) -> (Vec<&str>, &str) {
            let (name, port) = host.split_once(':').unwrap_or((host, ""));
            (name.split('.').collect(), port)
        }
        let registry = image.registry().to_ascii_lowercase();
        let ((globs, wanted_port), (labels, port)) = (split(&self.host), split(&registry));
        wanted_port == port
            && globs.len() == labels.len()
            && globs.iter().zip(labels).all(|(glob, label)| glob_matches(glob, label))
            && image.repository().starts_with(&self.path)
    }
}

fn glob_matches(glob: &str, label: &str) -> bool {
    let Some((starred, last)) = glob.rsplit_once('*') else { return glob == label };
    let mut parts = starred.split('*');
    let middle = label.strip_suffix(last).and_then(|rest| rest.strip_prefix(parts.next().unwrap_or_default()));
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn users(configs: &[Value], image: &str) -> Vec<String> {
        let configs: Vec<_> = configs.iter().map(|config| config.to_string().into_bytes()).collect();
        let logins = Credentials::from_docker_configs(&configs).unwrap().logins(&image.parse().unwrap()).await;
        let user = |login| if let Login::Password { user, .. } = login { Some(user) } else { None };
        logins.unwrap().into_iter().filter_map(user).collect()
    }

    #[test]
    fn keys_match_as_they_do_for_the_kubelet() {
        for (key, image, covered) in [
            ("r.example", "r.example/a", true),
            ("https://r.example/v2/", "r.example/a", true),
            ("https://index.docker.io/v1/", "team/a", true),
            ("r.example", "r.example:5000/a", false),
            ("r.example", "r.example.org/a", false),
            ("*.example", "r.example/a", true),
            ("*.example", "a.r.example/a", false),
            ("eu-*-1.example", "eu-west-1.example/a", true),
            ("eu-*-1.example", "eu-1.example/a", false),
            ("r.example/team", "r.example/team/a", true),
            ("r.example/team", "r.example/other/a", false),
        ] {
            assert_eq!(Pattern::new(key).covers(&image.parse().unwrap()), covered, "{key} {image}");
        }
    }

    #[tokio::test]
    async fn every_matching_login_is_tried_and_the_most_specific_first() {
        let newer = json!({"auths": {"r.example": {"auth": "YTpi"}, "other.example": {}}, "credsStore": "never-run"});
        let older = json!({"r.example/team": {"username": "team", "password": "p"}});
        assert_eq!(users(&[newer.clone(), older], "r.example/team/x").await, ["team", "a"]);
        assert!(users(&[newer], "other.example/x").await.is_empty());
    }

    #[test]
    fn a_malformed_secret_is_named_but_not_quoted() {
        let configs = [b"{}".to_vec(), br#"{"auths": {"r.example": "hunter2"}}"#.to_vec()];
        let message = Credentials::from_docker_configs(&configs).err().unwrap().to_string();
        assert!(message.contains("pull Secret 2 of 2") && !message.contains("hunter2"), "{message}");
    }
}
