//! What Kubernetes does to particular built-in kinds behind server-side apply's back.

use serde_json::{Value, json};

use super::stated::{PathHash, StatedFields};
use crate::object::{Kind, pointer};

/// Removes placeholders for fields that Kubernetes or a CA injector fills. A stated one would be contested for ever.
pub(super) fn drop_placeholders(kind: &Kind, body: &mut Value) {
    let paths: &[&str] = match (kind.group(), kind.kind.as_str()) {
        ("rbac.authorization.k8s.io", "ClusterRole") if body.get("aggregationRule").is_some() => {
            return pointer::remove(body, "/rules");
        }
        ("", "Service") => {
            &["/spec/clusterIP", "/spec/clusterIPs", "/spec/healthCheckNodePort", "/spec/ports/*/nodePort"]
        }
        ("", "PersistentVolumeClaim") => &["/spec/volumeName"],
        ("", "PersistentVolume") => &["/spec/claimRef"],
        ("", "Pod") => &["/spec/nodeName"],
        ("", "Namespace") => &["/spec/finalizers"],
        ("", "ServiceAccount") => &["/secrets"],
        ("admissionregistration.k8s.io", _) => &["/webhooks/*/clientConfig/caBundle"],
        ("apiextensions.k8s.io", _) => &["/spec/conversion/webhook/clientConfig/caBundle"],
        ("apiregistration.k8s.io", _) => &["/spec/caBundle"],
        _ => &[],
    };
    for path in paths {
        let items = path.split_once("/*").and_then(|(list, _)| body.pointer(list)?.as_array()).map_or(1, Vec::len);
        for path in (0..items).map(|index| path.replace('*', &index.to_string())) {
            if body.pointer(&path).is_some_and(|value| [json!(""), json!(0), json!([]), json!({})].contains(value)) {
                pointer::remove(body, &path);
            }
        }
    }
}

/// The API server gives these kinds their template's labels if they have none, which the host's own label would prevent.
pub(super) fn default_labels(kind: &Kind, body: &mut Value) {
    let is_job = kind.is("batch", "Job");
    let has_own = body["metadata"]["labels"].as_object().is_some_and(|labels| labels.len() > 1);
    if has_own || !(is_job || kind.is("", "ReplicationController")) {
        return;
    }
    let mut labels = body["spec"]["template"]["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    if is_job && body["spec"]["manualSelector"] != true {
        for name in ["job-name", "batch.kubernetes.io/job-name"] {
            labels.insert(name.into(), body["metadata"]["name"].clone());
        }
    }
    if let Some(own) = body["metadata"]["labels"].as_object_mut() {
        labels.append(own);
        *own = labels;
    }
}

/// The API server keeps a Service's `ipFamilyPolicy` if an update leaves it out, so a dropped one is set to its default.
pub fn reset_carried(kind: &Kind, body: &mut Value, earlier: &StatedFields) {
    let path = "/spec/ipFamilyPolicy";
    let spec = &body["spec"];
    if kind.is("", "Service")
        && spec["type"] != "ExternalName"
        && body.pointer(path).is_none()
        && earlier.contains(PathHash::of(path, body))
    {
        let has_no_selector = spec["selector"].as_object().is_none_or(|selector| selector.is_empty());
        let policy = if spec["clusterIP"] == "None" && has_no_selector { "RequireDualStack" } else { "SingleStack" };
        pointer::put(body, path, policy.into());
    }
}

fn pod_spec_path(kind: &Kind) -> Option<&'static str> {
    match (kind.group(), kind.kind.as_str()) {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("", "ReplicationController") => {
            Some("/spec/template/spec")
        }
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        ("", "PodTemplate") => Some("/template/spec"),
        _ => None,
    }
}

/// The fields, as a set of `managedFields`, that the API server derived from a value which the plan now changes or drops.
/// No manager owns them, so an apply would leave them as they are. `was_stated` takes a JSON pointer.
pub fn outdated_defaults(kind: &Kind, live: &Value, body: &Value, was_stated: impl Fn(&str) -> bool) -> Value {
    let mut set = json!({});
    let (old, new) = (&live["spec"], &body["spec"]);
    let template_labels = |spec: &Value| spec["template"]["metadata"]["labels"].clone();
    let policy_types = |spec: &Value| match spec["egress"].as_array() {
        Some(rules) if !rules.is_empty() => json!(["Ingress", "Egress"]),
        _ => json!(["Ingress"]),
    };
    let mut follow = |name: &str, default: &dyn Fn(&Value) -> Value| {
        if new.get(name).is_none() && old[name] == default(old) && default(old) != default(new) {
            set["f:spec"][format!("f:{name}")] = json!({});
        }
    };
    match (kind.group(), kind.kind.as_str()) {
        ("networking.k8s.io", "NetworkPolicy") => follow("policyTypes", &policy_types),
        ("", "ReplicationController") => follow("selector", &template_labels),
        ("apps", "DaemonSet")
            if new["updateStrategy"] == json!({"type": "OnDelete"})
                && old["updateStrategy"].get("rollingUpdate").is_some() =>
        {
            set["f:spec"]["f:updateStrategy"]["f:rollingUpdate"] = json!({});
        }
        _ => {}
    }
    let Some(path) = pod_spec_path(kind) else { return set };
    let (Some(live), Some(pod)) = (live.pointer(path), body.pointer(path)) else { return set };
    let set_path = path.replace('/', "/f:");
    let mut add = |members: &[&str]| {
        let path = members.iter().fold(set_path.clone(), |path, member| pointer::join(&path, member));
        pointer::put(&mut set, &path, json!({}));
    };

    // Each of these two fields is filled from the other, and the first wins.
    let names = ["serviceAccountName", "serviceAccount"];
    let account = |name: &str| pod[name].as_str().filter(|account| !account.is_empty());
    let was_stated = |name: &&str| was_stated(&format!("{path}/{name}"));
    if account(names[0]).is_none()
        && live[names[0]].as_str() != account(names[1])
        && names.iter().any(|name| pod.get(name).is_some() || was_stated(name))
    {
        for name in names.iter().filter(|name| live.get(name).is_some()) {
            add(&[&format!("f:{name}")]);
        }
    }

    for list in ["containers", "initContainers"] {
        for container in pod[list].as_array().into_iter().flatten().filter(|it| it.get("imagePullPolicy").is_none()) {
            let old = live[list].as_array().into_iter().flatten().find(|old| old["name"] == container["name"]);
            if old.is_some_and(|old| {
                old["imagePullPolicy"] == pull_policy(old) && pull_policy(old) != pull_policy(container)
            }) {
                add(&[&format!("f:{list}"), &format!("k:{}", json!({"name": container["name"]})), "f:imagePullPolicy"]);
            }
        }
    }
    set
}

/// The default, which depends on the image's tag.
fn pull_policy(container: &Value) -> &'static str {
    let image = container["image"].as_str().unwrap_or_default();
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    if tag == Some("latest") || (tag.is_none() && digest.is_empty()) { "Always" } else { "IfNotPresent" }
}
