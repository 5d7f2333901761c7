//! What a resident plugin, such as a Go operator, declares. `docs/manifest.md` is the reference.

mod check;
mod rights;
mod settings;

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{check::FIELDS, settings::settings_schema};
pub(crate) use self::{rights::Rights, settings::spell_out_removals};
use crate::plugin::manifest::{HookType, PolicyRule};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Resident {
    /// The defaults of its settings.
    pub process: Process,
    /// Its rights in every namespace that it covers, and on cluster-scoped objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<PolicyRule>,
    /// Its rights in its own namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_rules: Vec<PolicyRule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<Webhook>,
}

/// An admission webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Webhook {
    /// A DNS label, unique for its type.
    pub name: String,
    #[serde(rename = "type")]
    pub type_: HookType,
    /// Where the plugin's own server answers it.
    pub path: String,
    /// Its entry in a webhook configuration, without `name` and `clientConfig`.
    pub entry: Value,
}

/// What a container would give the program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Process {
    /// The one that the program takes for its own. Its Secrets and ConfigMaps are there.
    pub namespace: String,
    /// Without the program's name. `$(NAME)` stands for a variable, as in a Pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, Source>,
    /// Each key of these becomes a variable, unless `env` has it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<Reference>,
    /// By absolute path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Source>,
}

/// The value of a variable, or the content of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text, a Secret or ConfigMap, or a field, and no more")]
pub enum Source {
    Text(String),
    /// Without a key, a file is a folder with a file for each key.
    Object(Reference),
    /// `metadata.namespace`, `metadata.name` or `spec.serviceAccountName`.
    Field {
        field: String,
    },
}

/// Written as `{secret: NAME, key: KEY}` or `{configMap: NAME, key: KEY}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    #[serde(flatten)]
    pub holder: Holder,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Whether the program may start without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Holder {
    Secret(String),
    ConfigMap(String),
}

impl Resident {
    pub fn webhook(&self, type_: HookType, name: &str) -> Option<&Webhook> {
        self.webhooks.iter().find(|webhook| webhook.type_ == type_ && webhook.name == name)
    }
}

impl Webhook {
    /// Those of its entry.
    pub fn rules(&self) -> &[Value] {
        self.entry["rules"].as_array().map_or(&[], Vec::as_slice)
    }
}

impl Process {
    /// Every use of a Secret or ConfigMap.
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        let single = self.env.values().chain(self.files.values()).filter_map(|source| match source {
            Source::Object(reference) => Some(reference),
            _ => None,
        });
        self.env_from.iter().chain(single)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "Secret {name}"),
            Self::ConfigMap(name) => write!(f, "ConfigMap {name}"),
        }
    }
}
