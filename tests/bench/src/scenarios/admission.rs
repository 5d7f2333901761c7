//! One call of an admission hook, made as the API server makes it.

use std::{fs, iter, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Certificate, Client};
use serde_json::{Value, json};
use windlass_cluster_tests::{CONTROLLER_PLUGIN, Object, Plugin, ServerCertificate, eventually, read_yaml, temp_dir};

use crate::{
    Bench,
    operator::{Launch, Operator},
    options::{Side, in_turns},
    rig::Rig,
    statistics::percentile,
};

const PLUGIN: &str = "widget";
const MAX_REPLICAS: i64 = 10;
/// Short enough that both sides meet the same noise. Long enough that each pays for its own work in the background,
/// such as collecting garbage.
const CALLS_IN_A_TURN: usize = 100;
const WARM_UP_CALLS: usize = 1000;

#[derive(Clone, Copy, Debug)]
enum Hook {
    Mutate,
    Validate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Allowed,
    Defaulted,
    Refused,
}

/// The calls that three creations cause, with the replicas that each hook sees.
const CALLS: [(Hook, Option<i64>, Verdict); 6] = [
    (Hook::Mutate, None, Verdict::Defaulted),
    (Hook::Validate, Some(1), Verdict::Allowed),
    (Hook::Mutate, Some(MAX_REPLICAS), Verdict::Allowed),
    (Hook::Validate, Some(MAX_REPLICAS), Verdict::Allowed),
    (Hook::Mutate, Some(MAX_REPLICAS + 1), Verdict::Allowed),
    (Hook::Validate, Some(MAX_REPLICAS + 1), Verdict::Refused),
];

pub fn run(bench @ Bench { options, figures, .. }: &Bench) {
    let (rig, sides) = (Rig::start(), options.operators());
    let start = |side: &Side| if *side == Side::Windlass { windlass(bench, &rig) } else { baseline(bench, &rig) };
    let servers = Vec::from_iter(sides.iter().map(start));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let measure = |calls: usize| {
        let mut latencies = vec![Vec::new(); sides.len()];
        for side in in_turns(&sides, calls.div_ceil(CALLS_IN_A_TURN)) {
            let index = sides.iter().position(|it| *it == side).unwrap();
            let done = latencies[index].len();
            for number in done..calls.min(done + CALLS_IN_A_TURN) {
                latencies[index].push(runtime.block_on(servers[index].milliseconds_of_call(number)));
            }
        }
        latencies
    };
    rig.wait_quiet();
    measure(WARM_UP_CALLS);
    for _ in 0..options.repeats() {
        for (side, latencies) in iter::zip(&sides, measure(options.reviews)) {
            let topic = figures.about(*side, "admission", "One call of an admission hook");
            topic.add("p50_ms", "median (ms)", percentile(&latencies, 50));
            topic.add("p99_ms", "p99 (ms)", percentile(&latencies, 99));
        }
    }
    for server in servers {
        server.operator.stop();
    }
}

fn windlass(Bench { options, shelf, .. }: &Bench, rig: &Rig) -> Server {
    let launch = Launch::new(options, rig, Side::Windlass);
    let url = format!("https://127.0.0.1:{}", launch.webhook_port);
    let plugin = shelf.publish_with(&Plugin::built(PLUGIN), json!({"max": MAX_REPLICAS}), &["--webhook-url", &url]);
    rig.install([&plugin]);
    let operator = launch.start();
    rig.wait_condition(CONTROLLER_PLUGIN, PLUGIN, "Ready", "True");
    let [mutate, validate] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"].map(|kind| {
        let client = || rig.list(kind, "")[0]["webhooks"][0]["clientConfig"].clone();
        eventually("the host to publish its CA", || Some(client()).filter(|it| !it.text("/caBundle").is_empty()))
    });
    let ca = BASE64_STANDARD.decode(mutate.text("/caBundle")).unwrap();
    Server::new(operator, &ca, [mutate, validate].map(|client| client.text("/url").into()))
}

fn baseline(Bench { options, .. }: &Bench, rig: &Rig) -> Server {
    // Its controller runs too, with no parents, as the plugin's does.
    rig.install_crds(&read_yaml("crds/kea-api.yaml"));
    let (certificate, folder) = (ServerCertificate::new().unwrap(), temp_dir());
    fs::write(folder.join("tls.crt"), certificate.certificate).unwrap();
    fs::write(folder.join("tls.key"), certificate.key).unwrap();
    let mut launch = Launch::new(options, rig, Side::Baseline);
    launch.arguments = vec![
        format!("--webhook-port={}", launch.webhook_port),
        format!("--webhook-cert-dir={}", folder.display()),
        format!("--max-replicas={MAX_REPLICAS}"),
    ];
    let operator = launch.start();
    // The manager starts its controllers once its webhook server listens.
    operator.process.wait_log(&["Starting workers"]);
    let url = |hook| format!("https://127.0.0.1:{}/{hook}-test-windlass-dev-v2-widget", launch.webhook_port);
    Server::new(operator, certificate.ca.as_bytes(), ["mutate", "validate"].map(url))
}

struct Server {
    operator: Operator,
    client: Client,
    /// By [`Hook`].
    urls: [String; 2],
}

impl Server {
    fn new(operator: Operator, ca: &[u8], urls: [String; 2]) -> Self {
        let authorities = Certificate::from_pem_bundle(ca).unwrap();
        // The API server speaks HTTP/1.1 to a Service.
        let client = Client::builder().tls_certs_only(authorities).http1_only().no_proxy().build().unwrap();
        Self { operator, client, urls }
    }

    /// The answer is checked after the clock has stopped.
    async fn milliseconds_of_call(&self, number: usize) -> f64 {
        let (hook, replicas, expected) = CALLS[number % CALLS.len()];
        let (url, review) = (&self.urls[hook as usize], review(number, replicas));
        let request = self.client.post(format!("{url}?timeout=10s")).json(&review).build().unwrap();

        let started = Instant::now();
        let body = self.client.execute(request).await.unwrap().bytes().await.unwrap();
        let milliseconds = started.elapsed().as_secs_f64() * 1e3;

        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let is_right = answer["response"]["uid"] == review["request"]["uid"] && verdict(&answer) == Some(expected);
        assert!(is_right, "{url} did not answer {expected:?} for {replicas:?}: {}", String::from_utf8_lossy(&body));
        milliseconds
    }
}

/// Of a Widget's creation by `kubectl create`. No two numbers give the same object.
fn review(number: usize, replicas: Option<i64>) -> Value {
    let (name, uid) = (format!("widget-{number}"), format!("00000000-0000-4000-8000-{number:012}"));
    let fields = json!({"f:metadata": {"f:labels": {".": {}, "f:app": {}}}, "f:spec": {".": {}, "f:replicas": {}}});
    let object = json!({
        "apiVersion": "test.windlass.dev/v2", "kind": "Widget",
        "metadata": {
            "name": name, "namespace": "default", "labels": {"app": "shop"},
            "managedFields": [{
                "manager": "kubectl-create", "operation": "Update", "apiVersion": "test.windlass.dev/v2",
                "time": "2026-01-01T00:00:00Z", "fieldsType": "FieldsV1", "fieldsV1": fields,
            }],
        },
        "spec": replicas.map_or_else(|| json!({}), |replicas| json!({"replicas": replicas})),
    });
    let kind = json!({"group": "test.windlass.dev", "version": "v2", "kind": "Widget"});
    let resource = json!({"group": "test.windlass.dev", "version": "v2", "resource": "widgets"});
    json!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "request": {
            "uid": uid, "kind": kind, "resource": resource, "requestKind": kind, "requestResource": resource,
            "name": name, "namespace": "default", "operation": "CREATE",
            "userInfo": {"username": "developer", "groups": ["system:authenticated"]},
            "object": object, "oldObject": null, "dryRun": false,
            "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions", "fieldManager": "kubectl-create"},
        },
    })
}

/// None for an answer that neither hook should give, such as a failure or another patch.
fn verdict(answer: &Value) -> Option<Verdict> {
    let patch = BASE64_STANDARD.decode(answer.text("/response/patch")).ok()?;
    let patch = if patch.is_empty() { json!([]) } else { serde_json::from_slice(&patch).ok()? };
    if answer["response"]["allowed"] != true {
        answer.text("/response/status/message").contains("spec.replicas").then_some(Verdict::Refused)
    } else if patch == json!([]) {
        Some(Verdict::Allowed)
    } else {
        (patch == json!([{"op": "add", "path": "/spec/replicas", "value": 1}])).then_some(Verdict::Defaulted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_or_another_patch_is_no_verdict() {
        let of = |response| verdict(&json!({"response": response}));
        let refusal = |message: &str| of(json!({"allowed": false, "status": {"message": message}}));
        let default = |value: i64| {
            let patch = json!([{"op": "add", "path": "/spec/replicas", "value": value}]);
            of(json!({"allowed": true, "patch": BASE64_STANDARD.encode(patch.to_string())}))
        };
        assert_eq!([refusal("spec.replicas: too many"), refusal("out of time")], [Some(Verdict::Refused), None]);
        assert_eq!([default(1), default(2)], [Some(Verdict::Defaulted), None]);
        assert_eq!([of(json!({"allowed": true})), of(Value::Null)], [Some(Verdict::Allowed), None]);
    }
}
