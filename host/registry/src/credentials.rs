//! Which logins apply to a repository.

use std::sync::Arc;

use oci_spec::distribution::Reference;

use crate::{
    docker_config::{DockerConfig, Login, split_key, user_logins},
    error::Error,
};

/// The default is anonymous. There is no `Debug`, so that none can be logged.
#[derive(Clone, Default)]
pub struct Credentials {
    entries: Arc<[(Pattern, Login)]>,
    from_environment: bool,
}

pub(crate) struct Logins {
    /// The most specific first. There is always one.
    pub to_try: Vec<Login>,
    /// Why a login may be missing, which matters only if the registry refuses the rest.
    pub problem: Option<String>,
}

/// A key of a pull Secret: a host whose labels may hold `*`, a port, and the start of a repository's name.
struct Pattern {
    host: String,
    path: String,
}

impl Credentials {
    /// From the `.dockerconfigjson` or `.dockercfg` values of pull Secrets. Credential helpers in them are ignored.
    pub fn from_docker_configs(configs: &[Vec<u8>]) -> Result<Self, Error> {
        let mut entries = Vec::new();
        for (index, config) in configs.iter().enumerate() {
            entries.extend(parse(config).ok_or_else(|| {
                Error::Credentials(format!(
                    "pull Secret {} of {} is not a Docker config; make it with `kubectl create secret docker-registry`",
                    index + 1,
                    configs.len()
                ))
            })?);
        }
        entries.sort_by_key(|(pattern, _)| (pattern.host.contains('*'), std::cmp::Reverse(pattern.path.len())));
        Ok(Self { entries: entries.into(), from_environment: false })
    }

    /// The user's own logins: Docker's config and its credential helpers, then Podman's.
    pub fn from_environment() -> Self {
        Self { from_environment: true, ..Self::default() }
    }

    pub(crate) async fn logins(&self, image: &Reference) -> Logins {
        let (found, problem) = if self.from_environment {
            user_logins(image.registry(), image.repository()).await
        } else {
            let matching = self.entries.iter().filter(|(pattern, _)| pattern.covers(image));
            (matching.map(|(_, login)| login.clone()).collect(), None)
        };
        let mut to_try = Vec::new();
        for login in found {
            if !to_try.contains(&login) {
                to_try.push(login);
            }
        }
        if to_try.is_empty() {
            to_try.push(Login::Anonymous);
        }
        Logins { to_try, problem }
    }
}

fn parse(config: &[u8]) -> Option<Vec<(Pattern, Login)>> {
    DockerConfig::parse_secret(config)?.entries().map(|(key, login)| Some((Pattern::new(key), login?))).collect()
}

impl Pattern {
    fn new(key: &str) -> Self {
        let (host, path) = split_key(key);
        Self { host, path: path.into() }
    }

    fn covers(&self, image: &Reference) -> bool {
        fn split(host: &str) -> (Vec<&str>, &str) {
            let (name, port) = host.split_once(':').unwrap_or((host, ""));
            (name.split('.').collect(), port)
        }
        let registry = image.registry().to_ascii_lowercase();
        let (globs, wanted_port) = split(&self.host);
        let (labels, port) = split(&registry);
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
    use serde_json::{Value, json};

    use super::*;

    async fn users(configs: &[Value], image: &str) -> Vec<String> {
        let configs: Vec<_> = configs.iter().map(|config| config.to_string().into_bytes()).collect();
        let logins = Credentials::from_docker_configs(&configs).unwrap().logins(&image.parse().unwrap()).await;
        let user = |login| if let Login::Password { user, .. } = login { Some(user) } else { None };
        logins.to_try.into_iter().filter_map(user).collect()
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
