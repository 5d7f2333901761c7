//! Docker's `config.json`, which is also the format of Podman's `auth.json` and of pull Secrets.

use std::{collections::BTreeMap, env, io::ErrorKind, path::PathBuf, process::Stdio, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::{io::AsyncWriteExt, process::Command};

/// Long enough for a person to unlock a keychain.
const HELPER_TIMEOUT: Duration = Duration::from_secs(120);

/// There is no `Debug`, so that none can be logged.
#[derive(Clone, PartialEq)]
pub(crate) enum Login {
    Anonymous,
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token.
    Identity(String),
    /// A token that the registry itself takes.
    Bearer(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DockerConfig {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

impl Entry {
    /// None if it is malformed. An entry that only says "ask the helper" is anonymous.
    fn login(&self) -> Option<Login> {
        Some(if let Some(token) = given(&self.registrytoken) {
            Login::Bearer(token.into())
        } else if let Some(token) = given(&self.identitytoken) {
            Login::Identity(token.into())
        } else if let Some(auth) = given(&self.auth) {
            let pair = STANDARD_NO_PAD.decode(auth.replace(['\r', '\n'], "").trim_end_matches('=')).ok()?;
            let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
            Login::Password { user: user.into(), password: password.into() }
        } else if let Some(password) = given(&self.password) {
            Login::Password { user: self.username.clone().unwrap_or_default(), password: password.into() }
        } else {
            Login::Anonymous
        })
    }
}

/// The host and the repository's prefix in a key such as `https://registry.example.com/v2/team`.
pub(crate) fn split_key(key: &str) -> (String, &str) {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path);
    let host = if matches!(host, "index.docker.io" | "registry-1.docker.io") { "docker.io" } else { host };
    (host.to_ascii_lowercase(), path)
}

impl DockerConfig {
    /// None if it is malformed. The parser's own message would quote a password.
    pub fn parse(text: &[u8]) -> Option<Self> {
        serde_json::from_slice(text).ok()
    }

    /// Takes `.dockercfg` too, which is the map of registries alone.
    pub fn parse_secret(text: &[u8]) -> Option<Self> {
        let fields: Map<String, Value> = serde_json::from_slice(text).ok()?;
        let is_newer = ["auths", "credsStore", "credHelpers"].iter().any(|field| fields.contains_key(*field));
        if is_newer { Self::parse(text) } else { serde_json::from_value(json!({"auths": fields})).ok() }
    }

    /// Each key with its login, which is none if it is malformed.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Option<Login>)> {
        let entries = self.auths.iter().flatten().map(|(key, entry)| (key.as_str(), entry.login()));
        entries.filter(|(_, login)| *login != Some(Login::Anonymous))
    }

    /// The helper's login, or else that of the most specific entry.
    async fn login(&self, registry: &str, repository: &str) -> Result<Option<Login>, String> {
        let own_helper = self.cred_helpers.iter().flatten().find(|(key, _)| split_key(key).0 == registry);
        // As for Docker, an empty name under `credHelpers` turns `credsStore` off for that registry.
        let helper = own_helper.map(|(_, name)| name).or(self.creds_store.as_ref()).filter(|name| !name.is_empty());
        let helped = match helper {
            Some(name) => ask_helper(name, registry).await,
            None => Ok(None),
        };
        let prefix_length = |key: &str| {
            let (host, path) = split_key(key);
            // Podman's keys name a namespace. The path of Docker's, which are URLs, means nothing.
            let path = if key.contains("://") { "" } else { path.trim_end_matches('/') };
            let covers = path.is_empty() || format!("{repository}/").starts_with(&format!("{path}/"));
            (host == registry && covers).then_some((path.len(), key == registry))
        };
        let entries = self.entries().filter_map(|(key, login)| Some((prefix_length(key)?, login)));
        match (helped, entries.max_by_key(|(length, _)| *length)) {
            (Ok(Some(login)), _) | (_, Some((_, Some(login)))) => Ok(Some(login)),
            (Ok(None), Some((_, None))) => Err(format!("the entry for {registry} is not USER:PASSWORD in base64")),
            (helped, _) => helped,
        }
    }
}

/// Docker's file, then Podman's, as containers-auth.json(5) lists them.
fn user_files() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |path| env::home_dir().map(|home| home.join(path));
    let docker = variable("DOCKER_CONFIG").or(in_home(".docker")).map(|folder| folder.join("config.json"));
    let podman = match variable("REGISTRY_AUTH_FILE") {
        Some(file) => vec![file],
        None => [variable("XDG_RUNTIME_DIR"), variable("XDG_CONFIG_HOME").or(in_home(".config"))]
            .into_iter()
            .flatten()
            .map(|folder| folder.join("containers/auth.json"))
            .collect(),
    };
    docker.into_iter().chain(podman).collect()
}

/// The user's login from each file that has one, and the first reason why a file gave none.
pub(crate) async fn user_logins(registry: &str, repository: &str) -> (Vec<Login>, Option<String>) {
    let mut logins = Vec::new();
    let mut problem = None;
    for file in user_files() {
        let found = match tokio::fs::read(&file).await {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => Err(error.to_string()),
            Ok(text) if text.trim_ascii().is_empty() => continue,
            Ok(text) => match DockerConfig::parse(&text) {
                Some(config) => config.login(&registry.to_ascii_lowercase(), repository).await,
                None => Err("it is not a Docker config, in JSON and UTF-8 with no byte order mark".into()),
            },
        };
        match found {
            Ok(login) => logins.extend(login),
            Err(why) => {
                let remedy = format!("correct that, and log in to {registry} again");
                problem.get_or_insert(format!("{}: {why}; {remedy}", file.display()));
            }
        }
    }
    (logins, problem)
}

async fn ask_helper(name: &str, registry: &str) -> Result<Option<Login>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let program = format!("docker-credential-{name}");
    let failed = |why: &str| format!("the credential helper {program} {why}");
    let mut command = Command::new(&program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut helper = command.spawn().map_err(|error| failed(&format!("cannot be started: {error}")))?;
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    if let Some(mut input) = helper.stdin.take() {
        // A helper with one fixed answer may have exited without reading.
        let _ = input.write_all(server.as_bytes()).await;
    }
    let Ok(Ok(output)) = tokio::time::timeout(HELPER_TIMEOUT, helper.wait_with_output()).await else {
        return Err(failed("did not answer"));
    };
    if !output.status.success() {
        let has_none = String::from_utf8_lossy(&output.stdout).contains("credentials not found");
        return if has_none { Ok(None) } else { Err(failed("failed")) };
    }
    let Answer { username, secret } = serde_json::from_slice(&output.stdout).map_err(|_| failed("gave no login"))?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        "<token>" => Some(Login::Identity(secret)),
        _ => Some(Login::Password { user: username, password: secret }),
    })
}
