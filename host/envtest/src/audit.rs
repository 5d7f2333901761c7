use serde_json::{Value, json};

/// What the API server writes to its audit log. The control plane's own requests are never logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audit {
    #[default]
    Off,
    /// One line for each finished request, and one more when a watch starts.
    Metadata,
    /// A line on arrival too, so that a reader can tell when the log has caught up, and the bodies of writes by
    /// everyone but the administrator.
    Bodies,
}

impl Audit {
    pub(crate) fn policy(self) -> Option<Value> {
        let own = json!({"level": "None", "users": ["system:apiserver", crate::CONTROLLER_MANAGER]});
        let rules = match self {
            Self::Off => return None,
            Self::Metadata => json!([own, {"level": "Metadata", "omitStages": ["RequestReceived"]}]),
            Self::Bodies => json!([
                own,
                {"level": "Metadata", "users": [crate::ADMINISTRATOR], "omitStages": ["RequestReceived"]},
                {"level": "Request", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
                {"level": "Metadata"},
            ]),
        };
        Some(json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}))
    }
}
