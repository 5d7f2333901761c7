//! The Deployment, and what it keeps of one that is already running.

use k8s_openapi::api::apps::v1::Deployment;
use windlass_sdk::prelude::*;

use crate::types::{KeaAPI, Settings};

const CONTAINER: &str = "kea-api";

/// The pods' identity and image, for which an existing Deployment has a say.
pub struct Pods {
    selector: Value,
    labels: Value,
    image: String,
}

impl Pods {
    pub fn of(kea: &KeaAPI, cx: &Context<Settings>) -> Result<Self> {
        let selector = json!({"matchLabels": kea.child_labels()});
        let mut pods = Self { selector, labels: kea.child_labels(), image: kea.image(&cx.settings).into() };
        let inherited = (!kea.has_image(&cx.settings)).then_some("/spec/template/spec/containers");
        let fields = ["/spec/selector", "/spec/template/metadata/labels"].into_iter().chain(inherited);
        let Some(live) = cx.query::<Deployment>().select(fields).get(&kea.name_any())? else {
            return Ok(pods);
        };
        let spec = &live["spec"];
        // A selector cannot be changed, and the pods' labels have to go on satisfying it.
        if spec["selector"].is_object() && spec["selector"] != pods.selector {
            pods.selector = spec["selector"].clone();
            pods.labels = spec["template"]["metadata"]["labels"].clone();
        }
        if !kea.has_image(&cx.settings)
            && let Some(image) = running_image(&spec["template"]["spec"])
        {
            pods.image = image.into();
        }
        Ok(pods)
    }

    /// A Service selects by labels alone, so it needs all of them where the Deployment uses expressions.
    pub fn service_selector(&self) -> &Value {
        if self.selector["matchExpressions"].is_null() { &self.selector["matchLabels"] } else { &self.labels }
    }
}

fn running_image(pod: &Value) -> Option<&str> {
    let containers = pod["containers"].as_array()?;
    let container = containers.iter().find(|container| container["name"] == CONTAINER).or(containers.first())?;
    container["image"].as_str()
}

pub fn deployment(kea: &KeaAPI, pods: &Pods) -> Value {
    let container = json!({
        "name": CONTAINER,
        "command": ["kea-api"],
        "image": pods.image,
        "ports": [{"name": "http", "containerPort": kea.port()}],
        "env": [
            {"name": "LISTEN_ADDR", "value": format!(":{}", kea.port())},
            {"name": "TARGET_NAMESPACE", "value": kea.namespace()},
            {"name": "KEA_API_TOKEN", "valueFrom": {"secretKeyRef": {"name": kea.token_secret(), "key": "token"}}},
        ],
        "resources": kea.spec.resources,
        "readinessProbe": {
            "httpGet": {"path": "/healthz", "port": kea.port()}, "initialDelaySeconds": 3, "periodSeconds": 10,
        },
        "securityContext": {
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    let pod = json!({
        "serviceAccountName": kea.name_any(),
        "nodeSelector": kea.spec.node_selector,
        "tolerations": kea.spec.tolerations,
        "affinity": kea.spec.affinity,
        "containers": [container],
    });
    json!({"spec": {
        "replicas": kea.replicas(),
        "selector": pods.selector,
        "template": {"metadata": {"labels": pods.labels}, "spec": pod},
    }})
}
