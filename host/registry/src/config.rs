//! How registries are reached: the file of `--registry-config`.

use std::{path::PathBuf, time::Duration};

use oci_spec::distribution::Reference;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Deserialize, Deserializer};

use crate::{
    error::Error,
    reference::{is_reference, names_registry, parse},
};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The longest matching prefix wins. The original registry is never asked.
    mirrors: Vec<Mirror>,
    /// PEM certificates that are trusted besides the system's.
    ca_bundle: Option<String>,
    /// Files of such certificates.
    ca_files: Vec<PathBuf>,
    /// Registries, as `host` or `host:port`, that have no TLS.
    #[serde(rename = "plainHTTP")]
    pub(crate) plain_http: Vec<String>,
    /// For each request, and for silence while a plugin is downloaded.
    #[serde(deserialize_with = "duration")]
    pub(crate) timeout: Duration,
    /// For the download or upload of one plugin.
    #[serde(deserialize_with = "duration")]
    pub(crate) transfer_timeout: Duration,
}

/// References that start with the whole segments `from` are fetched from `to` instead.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Mirror {
    from: String,
    to: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mirrors: Vec::new(),
            ca_bundle: None,
            ca_files: Vec::new(),
            plain_http: Vec::new(),
            timeout: Duration::from_secs(30),
            transfer_timeout: Duration::from_secs(600),
        }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    let fits = |duration: &Duration| !duration.is_zero() && duration.as_secs() <= 24 * 3600;
    let duration = humantime::parse_duration(&text).ok().filter(fits);
    duration.ok_or_else(|| serde::de::Error::custom(format!("{text:?} is not a duration such as 30s, of at most 24h")))
}

impl Config {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_prefix = |prefix: &str| {
            let sample = format!("{}/x", prefix.trim_end_matches('/'));
            names_registry(&sample) && is_reference(&sample)
        };
        let mut prefixes = self.mirrors.iter().flat_map(|mirror| [&mirror.from, &mirror.to]);
        if let Some(bad) = prefixes.find(|prefix| !is_prefix(prefix)) {
            return Err(Error::Config(format!(
                "write the mirror prefix {bad:?} as host[:port][/path], with no scheme"
            )));
        }
        match self.plain_http.iter().find(|host| host.contains('/') || !is_prefix(host)) {
            Some(bad) => Err(Error::Config(format!("write the plainHTTP entry {bad:?} as host[:port]"))),
            None => Ok(()),
        }
    }

    pub(crate) fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let mut texts = Vec::from_iter(self.ca_bundle.iter().map(|pem| ("caBundle".into(), pem.clone().into_bytes())));
        for path in &self.ca_files {
            let name = path.display().to_string();
            let pem = std::fs::read(path).map_err(|error| Error::Config(format!("cannot read {name}: {error}")))?;
            texts.push((name, pem));
        }
        let mut certificates = Vec::new();
        for (name, pem) in texts {
            let found = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
            if found.is_empty() || found.iter().any(|each| webpki::anchor_from_trusted_cert(each).is_err()) {
                return Err(Error::Config(format!("{name} must hold certificates in PEM form")));
            }
            certificates.extend(found);
        }
        Ok(certificates)
    }

    /// Where the image is really fetched, and whether that is a mirror.
    pub(crate) fn locate(&self, image: &str) -> Result<(Reference, bool), Error> {
        let reference = parse(image)?;
        let whole = reference.whole();
        let name = format!("{}/{}/", reference.registry(), reference.repository());
        let prefixes = self.mirrors.iter().map(|m| (m.from.trim_end_matches('/'), m.to.trim_end_matches('/')));
        match prefixes.filter(|(from, _)| name.starts_with(&format!("{from}/"))).max_by_key(|(from, _)| from.len()) {
            Some((from, to)) => {
                let mirrored = format!("{to}{}", &whole[from.len()..]);
                if !names_registry(&mirrored) {
                    return Err(Error::Config(format!("the mirror of {from} must name a repository after {to}")));
                }
                Ok((parse(&mirrored)?, true))
            }
            None => Ok((reference, false)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_longest_prefix_of_whole_segments_is_rewritten() {
        let mirrors = json!([
            {"from": "a.example", "to": "m.example/all/"}, {"from": "a.example/team", "to": "t.example:5000/x"},
            {"from": "docker.io", "to": "hub.example"},
        ]);
        let config: Config = serde_json::from_value(json!({"mirrors": mirrors})).unwrap();
        config.check().unwrap();
        for (image, expected) in [
            ("a.example/team/p:1", "t.example:5000/x/p:1"),
            ("oci://a.example/team:1", "t.example:5000/x:1"),
            ("a.example/teams/p:1", "m.example/all/teams/p:1"),
            ("a.example:5000/p:1", "a.example:5000/p:1"),
            ("a.example.org/p", "a.example.org/p:latest"),
            ("p", "hub.example/library/p:latest"),
        ] {
            assert_eq!(config.locate(image).unwrap().0.whole(), expected);
        }
    }

    #[test]
    fn each_mistake_is_named() {
        for (config, words) in [
            (json!({"mirror": []}), "unknown field `mirror`"),
            (json!({"timeout": "0s"}), "not a duration"),
            (json!({"mirrors": [{"from": "https://a.example", "to": "b.example"}]}), "no scheme"),
            (json!({"plainHTTP": ["a.example/x"]}), "host[:port]"),
            (json!({"caBundle": "text"}), "PEM"),
        ] {
            let message = match serde_json::from_value::<Config>(config) {
                Ok(config) => config.check().and_then(|()| config.certificates()).unwrap_err().to_string(),
                Err(error) => error.to_string(),
            };
            assert!(message.contains(words), "{message}");
        }
    }

    #[test]
    fn a_password_in_a_reference_is_not_repeated() {
        for image in ["https://me:hunter2@a.example/p", "me:hunter2@a.example/p"] {
            assert!(!parse(image).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
