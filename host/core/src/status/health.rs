//! Whether an object works, by the rules of `kubectl rollout status` and kstatus.

use serde_json::Value;

use crate::{
    object::{Kind, Object},
    text::cut,
};

const MESSAGE_BYTES: usize = 300;

/// Why the object is not healthy at its present generation. One that reports nothing is, unless it is a workload.
pub fn ailment(kind: &Kind, object: &Object) -> Option<String> {
    let status = object.field("status");
    let is_workload = kind.group() == "apps" && kind.kind != "ControllerRevision";
    let observed = status["observedGeneration"].as_i64().or(is_workload.then_some(0));
    if observed.zip(object.generation).is_some_and(|(observed, generation)| observed < generation) {
        return Some("its controller has not acted on its latest spec".into());
    }
    let spec = || object.field("spec");
    match (kind.group(), kind.kind.as_str()) {
        ("apps", "Deployment") => deployment(&spec(), &status),
        ("apps", "StatefulSet") => stateful_set(&spec(), &status),
        ("apps", "DaemonSet") => daemon_set(&spec(), &status),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            short_of(&status["availableReplicas"], replicas(&spec()), "replicas are available")
        }
        ("batch", "Job") => job(&status),
        ("", "Pod") => pod(&status),
        _ => conditions(&status, object.generation),
    }
}

fn count(number: &Value) -> i64 {
    number.as_i64().unwrap_or(0)
}

fn replicas(spec: &Value) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

fn short_of(have: &Value, wanted: i64, what: &str) -> Option<String> {
    (count(have) < wanted).then(|| format!("{} of {wanted} {what}", count(have)))
}

fn condition<'a>(status: &'a Value, type_: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == type_)
}

fn holding<'a>(status: &'a Value, type_: &str) -> Option<&'a Value> {
    condition(status, type_).filter(|condition| condition["status"] == "True")
}

fn describe(condition: &Value) -> String {
    let text = |field: &str| condition[field].as_str().unwrap_or_default();
    let state = format!("{} is {}", text("type"), text("status"));
    let parts = [&state, text("reason"), text("message")].into_iter().filter(|part| !part.is_empty());
    cut(&Vec::from_iter(parts).join(": "), MESSAGE_BYTES)
}

fn deployment(spec: &Value, status: &Value) -> Option<String> {
    let updated = count(&status["updatedReplicas"]);
    let old = count(&status["replicas"]) - updated;
    let timed_out = condition(status, "Progressing").filter(|it| it["reason"] == "ProgressDeadlineExceeded");
    (timed_out.map(describe))
        .or_else(|| short_of(&status["updatedReplicas"], replicas(spec), "replicas are updated"))
        .or_else(|| short_of(&status["availableReplicas"], updated, "updated replicas are available"))
        .or_else(|| (old > 0).then(|| format!("{old} old replicas have not been replaced")))
}

fn stateful_set(spec: &Value, status: &Value) -> Option<String> {
    let strategy = &spec["updateStrategy"];
    let kept =
        if strategy["type"] == "OnDelete" { replicas(spec) } else { count(&strategy["rollingUpdate"]["partition"]) };
    short_of(&status["readyReplicas"], replicas(spec), "replicas are ready")
        .or_else(|| short_of(&status["updatedReplicas"], replicas(spec) - kept, "replicas are updated"))
}

fn daemon_set(spec: &Value, status: &Value) -> Option<String> {
    let nodes = count(&status["desiredNumberScheduled"]);
    let to_update = if spec["updateStrategy"]["type"] == "OnDelete" { 0 } else { nodes };
    short_of(&status["updatedNumberScheduled"], to_update, "Pods are updated")
        .or_else(|| short_of(&status["numberAvailable"], nodes, "Pods are available"))
}

/// A Job may rightly run for longer than any wave.
fn job(status: &Value) -> Option<String> {
    let is_in_hand = ["Complete", "Suspended"].iter().any(|type_| holding(status, type_).is_some());
    let has_not_started = !is_in_hand && status["startTime"].is_null();
    holding(status, "Failed").map(describe).or_else(|| has_not_started.then(|| "it has not started".into()))
}

fn pod(status: &Value) -> Option<String> {
    let phase = status["phase"].as_str().unwrap_or("Pending");
    (phase != "Succeeded" && holding(status, "Ready").is_none()).then(|| format!("it is {phase} and not ready"))
}

fn conditions(status: &Value, generation: Option<i64>) -> Option<String> {
    let ready = condition(status, "Ready");
    let unready = ready.filter(|ready| ready["status"] != "True");
    let is_stale = ready.and_then(|it| it["observedGeneration"].as_i64()).is_some_and(|it| Some(it) < generation);
    let amiss = unready.or(holding(status, "Stalled")).or(holding(status, "Reconciling"));
    amiss.map(describe).or_else(|| is_stale.then(|| "Ready is about an earlier spec".into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_is_judged_at_its_present_generation() {
        let ready = |status: &str, generation: i64| json!({"conditions": [{"type": "Ready", "status": status, "observedGeneration": generation}]});
        let holds = |type_: &str| json!({"conditions": [{"type": type_, "status": "True", "reason": "Why"}]});
        let rolled = |observed: i64, all: i64, updated: i64, available: i64| json!({"observedGeneration": observed, "replicas": all, "updatedReplicas": updated, "availableReplicas": available, "readyReplicas": available});
        let nodes = |updated: i64, available: i64| json!({"observedGeneration": 2, "desiredNumberScheduled": 3, "updatedNumberScheduled": updated, "numberAvailable": available});
        let two = || json!({"replicas": 2});
        let on_delete = || json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}});
        let partitioned = || json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}});
        for (api_version, kind, spec, status, expected) in [
            ("apps/v1", "Deployment", two(), rolled(2, 2, 2, 2), ""),
            ("apps/v1", "Deployment", json!({"replicas": 0}), rolled(2, 0, 0, 0), ""),
            ("apps/v1", "Deployment", two(), json!({}), "its controller has not acted on its latest spec"),
            ("apps/v1", "Deployment", two(), rolled(1, 2, 2, 2), "its controller has not acted on its latest spec"),
            ("apps/v1", "Deployment", two(), rolled(2, 3, 1, 2), "1 of 2 replicas are updated"),
            ("apps/v1", "Deployment", two(), rolled(2, 2, 2, 1), "1 of 2 updated replicas are available"),
            // The available one may be the old one.
            ("apps/v1", "Deployment", json!({}), rolled(2, 2, 1, 1), "1 old replicas have not been replaced"),
            ("apps/v1", "StatefulSet", two(), rolled(2, 2, 1, 2), "1 of 2 replicas are updated"),
            ("apps/v1", "StatefulSet", partitioned(), rolled(2, 2, 1, 2), ""),
            ("apps/v1", "StatefulSet", on_delete(), rolled(2, 2, 0, 2), ""),
            ("apps/v1", "StatefulSet", on_delete(), rolled(2, 2, 0, 1), "1 of 2 replicas are ready"),
            ("apps/v1", "DaemonSet", json!({}), nodes(2, 3), "2 of 3 Pods are updated"),
            ("apps/v1", "DaemonSet", on_delete(), nodes(0, 3), ""),
            ("apps/v1", "DaemonSet", json!({}), nodes(3, 2), "2 of 3 Pods are available"),
            ("apps/v1", "ReplicaSet", two(), rolled(2, 2, 0, 1), "1 of 2 replicas are available"),
            ("batch/v1", "Job", json!({}), json!({}), "it has not started"),
            ("batch/v1", "Job", json!({}), json!({"startTime": "2026-01-01T00:00:00Z"}), ""),
            ("batch/v1", "Job", json!({}), holds("Suspended"), ""),
            ("batch/v1", "Job", json!({}), holds("Failed"), "Failed is True: Why"),
            ("v1", "Pod", json!({}), json!({"phase": "Running"}), "it is Running and not ready"),
            ("v1", "Pod", json!({}), json!({"phase": "Succeeded"}), ""),
            ("v1", "Service", json!({}), json!({"loadBalancer": {}}), ""),
            ("example.com/v1", "Site", json!({}), Value::Null, ""),
            ("example.com/v1", "Site", json!({}), ready("True", 2), ""),
            ("example.com/v1", "Site", json!({}), ready("True", 1), "Ready is about an earlier spec"),
            ("example.com/v1", "Site", json!({}), ready("Unknown", 2), "Ready is Unknown"),
            ("example.com/v1", "Site", json!({}), holds("Stalled"), "Stalled is True: Why"),
        ] {
            let kind = Kind::new(api_version, kind, "things", true);
            let value = json!({"metadata": {"name": "a", "generation": 2}, "spec": spec, "status": status});
            let found = ailment(&kind, &Object::from_value(&value, &kind).unwrap());
            assert_eq!(found.unwrap_or_default(), expected, "{kind} {value}");
        }
    }
}
