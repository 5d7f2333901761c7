//! Audit policies.

use serde_json::{Value, json};

use crate::credentials::{ADMINISTRATOR, CONTROLLER_MANAGER};

/// What the API server writes to its audit log. The control plane's own requests are never logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audit {
    #[default]
    Off,
    /// One line for each finished request, and one more when a watch starts.
    Metadata,
    /// A line on arrival too, and the bodies of writes. Of the administrator's requests only those for `/version` are
    /// logged, by which a reader can tell that the log has caught up.
    Bodies,
}

impl Audit {
    pub(crate) fn policy(self) -> Option<Value> {
        let own = json!({"level": "None", "users": ["system:apiserver", CONTROLLER_MANAGER]});
        let rules = match self {
            Self::Off => return None,
            Self::Metadata => json!([own, {"level": "Metadata", "omitStages": ["RequestReceived"]}]),
            Self::Bodies => json!([
                own,
                {"level": "Metadata", "users": [ADMINISTRATOR], "nonResourceURLs": ["/version"], "omitStages": ["RequestReceived"]},
                {"level": "None", "users": [ADMINISTRATOR]},
                {"level": "Request", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
                {"level": "Metadata"},
            ]),
        };
        Some(json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}))
    }
}
