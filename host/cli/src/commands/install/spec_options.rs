//! The options of `windlass install` that set fields of the spec, and leave the others as they are.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use serde_json::json;
use windlass_authoring::documents;
use windlass_core::{
    crd::{
        controller_plugin::{LimitOverrides, SecretName, Spec},
        label_selector::LabelSelector,
        verify::Verify,
    },
    plugin::limits::Limits,
};

use super::rollout_options::RolloutOptions;
use crate::{outbound::HttpOptions, output::note, plugin_files::pair};

#[derive(clap::Args)]
pub struct SpecOptions {
    /// The plugin's settings, in YAML or JSON
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
    #[command(flatten)]
    http: HttpOptions,
    /// Cover only the parents in these namespaces, with Roles there instead of cluster-wide rights
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// Cover only the parents with these labels, such as tier=web,env!=test
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = selector)]
    selector: Option<LabelSelector>,
    /// A limit for each pass, named as in a ControllerPlugin: memory=256Mi, cpuTime=2s, workers=32 and so on
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    limit: Vec<(String, String)>,
    /// A Secret in the host's namespace with credentials for the registry
    #[arg(long, value_name = "NAME")]
    pull_secret: Vec<String>,
    /// How often the host asks whether the tag has moved, such as 5m
    #[arg(long, value_name = "DURATION")]
    poll_interval: Option<String>,
    #[command(flatten)]
    rollout: RolloutOptions,
}

/// An unset variable of the shell must not widen what a plugin covers.
fn selector(text: &str) -> Result<LabelSelector, String> {
    if text.trim().is_empty() {
        return Err("an empty selector would cover every parent; name a label, or give --reset to drop the installed \
                    selector"
            .into());
    }
    text.parse()
}

impl SpecOptions {
    pub fn put_over(&self, mut spec: Spec) -> anyhow::Result<Spec> {
        spec.poll_interval = self.poll_interval.clone().or(spec.poll_interval);
        spec.http = self.http.added_to(spec.http)?;
        spec.selector = self.selector.clone().or(spec.selector);
        spec.rollout = self.rollout.put_over(spec.rollout);
        if let Some(file) = &self.settings {
            spec.settings = documents::read_value(file).context("--settings")?;
        }
        if !self.pull_secret.is_empty() {
            spec.image_pull_secrets = self.pull_secret.iter().map(|name| SecretName { name: name.clone() }).collect();
        }
        if !self.namespaces.is_empty() {
            spec.namespaces = self.namespaces.clone();
        }
        for (name, value) in &self.limit {
            spec.limits = Some(with_limit(spec.limits.unwrap_or_default(), name, value).context("--limit")?);
        }
        Ok(spec)
    }
}

fn with_limit(limits: LimitOverrides, name: &str, value: &str) -> anyhow::Result<LimitOverrides> {
    Limits::default().set(name, value).map_err(anyhow::Error::msg)?;
    let with = |value| {
        let mut limits = json!(limits);
        limits[name] = value;
        serde_json::from_value(limits).ok()
    };
    // A size is stored as text even where it has no unit, and a count as a number.
    with(json!(value))
        .or_else(|| with(json!(value.parse::<i32>().ok()?)))
        .ok_or_else(|| anyhow!("{value} is too large for the limit {name}; give at most {}", i32::MAX))
}

/// The keys and the identities are each replaced only if an option names them. A trusted root goes with its identities.
pub fn signers(given: Option<Verify>, installed: Option<Verify>) -> Option<Verify> {
    let Some(mut verify) = given else { return installed };
    let installed = installed.unwrap_or_default();
    if verify.keys.is_empty() && !installed.keys.is_empty() {
        note("note: the installed keys are still trusted; to drop them, remove spec.verify.keys");
        verify.keys = installed.keys;
    }
    if verify.identities.is_empty() && !installed.identities.is_empty() {
        note("note: the installed identities are still trusted; to drop them, remove spec.verify.identities");
        verify.identities = installed.identities;
        verify.trusted_root = verify.trusted_root.or(installed.trusted_root);
    }
    Some(verify)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trusted_root_is_kept_only_with_its_identities() {
        let terms = |value| serde_json::from_value::<Verify>(value).ok();
        let identity = |subject: &str| json!([{"issuer": "https://login.example.com", "subject": subject}]);
        let installed = terms(json!({"identities": identity("old"), "trustedRoot": "private"}));
        let root_after = |given| signers(terms(given), installed.clone()).unwrap().trusted_root;
        assert_eq!(root_after(json!({"keys": ["key"]})).as_deref(), Some("private"));
        assert_eq!(root_after(json!({"identities": identity("new")})), None);
    }
}
