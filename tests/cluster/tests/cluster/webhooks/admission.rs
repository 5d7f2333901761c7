//! What a hook can answer, and what becomes of one that fails.

use std::thread;

use super::*;

fn guarding(t: &Test, plugin: Plugin) -> Host {
    let host = t.host().plugin(plugin).limit("cpuTime", "1s").start();
    wait_refused(t, &asking("refuse"), &["refused as asked"]);
    host
}

fn kubectl_apply(t: &Test, object: Value) -> Output {
    t.kubectl(&["apply", "-n", &t.namespace, "-f", temp_file("object.json", object.to_string()).to_str().unwrap()])
}

#[test]
fn a_hook_refuses_a_field_warns_and_changes_only_what_it_means_to() {
    let t = Test::shared();
    let host = guarding(&t, guard());
    kubectl_apply(&t, asking("refuse")).fails(&[r#"The ConfigMap "refuse" is invalid: data.do: refused as asked"#]);
    assert_mentions(kubectl_apply(&t, asking("warn")).stderr, &["Warning: warned as asked"]);
    let update = kubectl_apply(&t, config_map("warn", json!({"do": "who"})));
    assert_mentions(update.stderr, &["Update by admin", "system:masters", r#"from {"do":"warn"}"#]);

    let stored = t.create(asking("nothing").with(json!({"metadata": {"labels": {"own": "label"}}})));
    assert_eq!(stored["metadata"]["labels"], json!({"own": "label", "stamped": "yes"}));
    assert!(t.new_namespace("other").create(asking("refuse"))["metadata"]["labels"].is_null());
    assert!(host.metric("controller_runtime_webhook_requests_total", &["/validate/guard", r#"code="200""#]) >= 4.0);
    assert!(host.metric("controller_runtime_webhook_latency_seconds_count", &["/mutate/stamp"]) >= 4.0);
}

#[test]
fn a_hook_reads_what_was_made_a_moment_ago_and_shows_no_secret() {
    let t = Test::shared();
    let host = guarding(&t, guard());
    let needing = |name: &str| config_map(name, json!({"do": "need-secret", "secret": name}));
    assert_refused(t.try_create(&needing("absent")), &["there is no Secret absent"]);
    for index in 0..20 {
        let name = format!("s{index}");
        t.create(secret(&name, json!({"password": "correct-horse-battery"})));
        t.create(needing(&name));
    }
    let quoting = config_map("quote", json!({"do": "quote-secret", "secret": "s0"}));
    let message = assert_refused(t.try_create(&quoting), &["the Secret holds [redacted]"]);
    assert!(!message.contains("horse") && !host.log().contains("horse"));
}

#[test]
fn a_failing_hook_is_named_with_its_limit_and_then_the_failure_policy_decides() {
    let t = Test::shared();
    let host = guarding(&t, guard());
    assert_refused(t.try_create(&asking("trap")), &["plugin hooks, validate hook guard", "trapped as asked"]);
    assert_refused(t.try_create(&asking("fail")), &["plugin hooks", "failed as asked"]);
    thread::scope(|scope| {
        let spinning = scope.spawn(|| t.try_create(&asking("spin")));
        let in_flight = || host.metric("controller_runtime_webhook_requests_in_flight", &["/validate/guard"]);
        eventually("the hook to spin", || in_flight() == 1.0 || spinning.is_finished());
        t.create(asking("meanwhile"));
        assert_refused(spinning.join().unwrap(), &["plugin hooks", "reached its", "limit of"]);
    });
    assert_eq!(host.metric("controller_runtime_webhook_panics_total", &[]), 2.0);

    host.reload(&guard().with_manifest(|manifest| {
        manifest["hooks"].as_array_mut().unwrap().iter_mut().for_each(|hook| hook["failurePolicy"] = json!("Ignore"));
    }));
    wait_admitted(&t, &asking("trap"));
    assert_refused(t.try_create(&asking("refuse")), &["refused as asked"]);
}

#[test]
fn a_malformed_or_oversized_review_gets_a_4xx_that_says_why() {
    let t = Test::shared();
    let _host = guarding(&t, guard());
    let ours = t.list(VALIDATING, "").into_iter().find(|it| it.to_string().contains(&format!(r#""{}""#, t.namespace)));
    let client = ours.unwrap()["webhooks"][0]["clientConfig"].clone();
    let ca = json!({"data": client}).secret("caBundle");
    let http =
        reqwest::blocking::Client::builder().tls_certs_only([reqwest::Certificate::from_pem(ca.as_bytes()).unwrap()]);
    let http = http.no_proxy().build().unwrap();
    let url = client.text("/url");
    let post = |url: &str, body: String| {
        let response = http.post(url).body(body).send().unwrap();
        format!("{} {}", response.status().as_u16(), response.text().unwrap())
    };
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"});
    assert_mentions(post(url, "{".into()), &["400", "no AdmissionReview"]);
    assert_mentions(post(url, review.to_string()), &["400", "missing field `request`"]);
    let empty = review.with(json!({"request": {"uid": "u", "operation": "CREATE", "object": []}}));
    assert_mentions(post(url, empty.to_string()), &["400", "lacks an object"]);
    let deep = format!(r#"{{"request": {{"object": {}"#, "[".repeat(100_000));
    assert_mentions(post(url, deep), &["400", "recursion limit"]);
    assert_mentions(post(url, " ".repeat(9 << 20)), &["413", "8 MiB"]);
    assert_mentions(post(&url.replace("/validate/guard", "/convert"), empty.to_string()), &["400", "ConversionReview"]);
    assert_mentions(post(&url.replace("windlass.dev", "example.com"), String::new()), &["404", "no hook"]);
    assert_eq!(http.get(url).send().unwrap().status(), 405);
}
