//! The children of a Database.

use k8s_openapi::api::{apps::v1::StatefulSet, batch::v1::Job, core::v1::Service, policy::v1::PodDisruptionBudget};
use windlass_sdk::prelude::*;

use crate::types::{Database, Settings};

pub const NAME: &str = "example.windlass.dev/database";
pub const ROLE: &str = "example.windlass.dev/role";
pub const VERSION: &str = "example.windlass.dev/version";
pub const TOKEN: &str = "example.windlass.dev/backup";
/// A StatefulSet puts this label on each of its Pods.
pub const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
const PORT: u16 = 5432;

fn labels(db: &Database) -> Value {
    json!({NAME: db.name_any()})
}

fn primary_name(db: &Database) -> String {
    format!("{}-primary", db.name_any())
}

pub fn peers(db: &Database) -> Value {
    let spec = json!({"clusterIP": "None", "selector": labels(db), "ports": [{"port": PORT}]});
    object::<Service>(&db.name_any(), json!({"spec": spec}))
}

pub fn primary(db: &Database, pod: &str) -> Value {
    let selector = json!({NAME: db.name_any(), POD_NAME: pod});
    object::<Service>(&primary_name(db), json!({"spec": {"selector": selector, "ports": [{"port": PORT}]}}))
}

pub fn budget(db: &Database) -> Value {
    let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": labels(db)}});
    object::<PodDisruptionBudget>(&db.name_any(), json!({"spec": spec}))
}

/// With `OnDelete` the StatefulSet replaces no Pod by itself, so the plugin decides the order.
pub fn members(db: &Database, version: &str, settings: &Settings) -> Value {
    let role = json!({"path": "role", "fieldRef": {"fieldPath": format!("metadata.labels['{ROLE}']")}});
    let container = json!({
        "name": "database",
        "image": format!("{}:{version}", settings.image),
        "env": [{"name": "PRIMARY", "value": primary_name(db)}],
        "readinessProbe": {"tcpSocket": {"port": PORT}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "member", "mountPath": "/etc/member"}],
    });
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let spec = json!({
        "replicas": db.spec.members,
        "serviceName": db.name_any(),
        "selector": {"matchLabels": labels(db)},
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "template": {
            "metadata": {"labels": labels(db), "annotations": {VERSION: version}},
            "spec": {"containers": [container], "volumes": [{"name": "member", "downwardAPI": {"items": [role]}}]},
        },
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    });
    object::<StatefulSet>(&db.name_any(), json!({"metadata": {"annotations": {VERSION: version}}, "spec": spec}))
}

pub fn backup(db: &Database, suffix: &str, token: &str, version: &str, settings: &Settings) -> Value {
    let image = format!("{}:{version}", settings.image);
    let container = json!({"name": "backup", "image": image, "args": ["backup", primary_name(db)]});
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    let spec = json!({"ttlSecondsAfterFinished": 86400, "template": template});
    let fields = json!({"metadata": {"annotations": {TOKEN: token}}, "spec": spec});
    object::<Job>(&format!("{}-{suffix}", db.name_any()), fields)
}
