//! What the API server asks of a client: to wait, to pass warnings on, and to list what cannot be watched.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use super::*;
use crate::stated::*;

#[test]
fn a_request_is_not_sent_again_before_its_retry_after() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin("script").through(&proxy).start();
    let mut cases = Vec::new();
    for code in [429, 503] {
        let name = format!("p{code}");
        let times = Arc::<Mutex<Vec<Instant>>>::default();
        let record = times.clone();
        let writes = on("write", "configmaps").named(&name).matching(move |_| {
            record.lock().unwrap().push(Instant::now());
            true
        });
        proxy.add(writes.once(), Fault::Replay(Answer::new(code, "").header("retry-after", "3")));
        t.create(script(&name, [plain(&name)]));
        cases.push((name, times));
    }
    for (name, times) in cases {
        t.wait_condition("Script", &name, "Ready", "True");
        let times = times.lock().unwrap();
        assert!(times.len() == 2 && times[1] - times[0] >= secs(3), "{name}: {times:?}");
    }
    assert_eq!(host.logged(&["pass failed"]), [""; 0]);
}

#[test]
fn a_warning_about_a_child_is_logged_with_its_parent_and_masked() {
    let t = Test::shared();
    t.patch(
        "Namespace",
        &t.namespace,
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}),
    );
    let host = t.run("script");
    // The warning names the container.
    let web = deployment("web", "app:1").with(container(json!({"name": "hunter2hunter2"})));
    t.plan("warned", &[child(secret("s", json!({"k": "hunter2hunter2"}))), child(web)], "s=created web=created");
    host.wait_log(&["would violate PodSecurity", "warned", "Deployment", "/web"]);
    assert_eq!(host.logged(&["hunter2"]), [""; 0]);
}

#[test]
fn a_kind_that_can_only_be_listed_is_read_and_kept_current() {
    let t = Test::shared();
    let proxy = t.proxy();
    let kind = |kind: &str, plural: &str| json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": kind, "plural": plural, "namespaced": true});
    // One has no resourceVersion. The other has one, and refuses the watch.
    let kinds = [
        (kind("PodMetrics", "podmetrics"), json!({})),
        (kind("JobMetrics", "jobmetrics"), json!({"resourceVersion": "7"})),
    ];
    let serve = |cpu: &str| {
        kinds.each_ref().map(|(kind, metadata)| {
            let item = json!({"metadata": {"name": "a", "namespace": t.namespace}, "cpu": cpu});
            let list = json!({"apiVersion": kind["apiVersion"], "metadata": metadata, "items": [item]});
            proxy.add(on("list", kind.text("/plural")), Fault::Replay(Answer::json(200, list)))
        })
    };
    let first = serve("1m");
    proxy.add(on("watch", "podmetrics jobmetrics"), Fault::Status(405));
    let plugin = Plugin::built("probe").with_manifest(|manifest| {
        let reads = manifest["controllers"][0]["reads"].as_array_mut().unwrap();
        reads.extend(kinds.iter().map(|(kind, _)| json!({"resource": kind})));
    });
    let host = t.host().plugin(plugin).through(&proxy).start();
    let reads = kinds.each_ref().map(|(kind, _)| json!({"apiVersion": kind["apiVersion"], "kind": kind["kind"]}));
    t.create(probe("p", json!({"reads": reads})));
    let wait_for_cpu = |cpu: &str| {
        for read in 0..kinds.len() {
            t.wait_field("Probe", "p", &format!("/status/reads/{read}/objects/0/cpu"), cpu);
        }
    };
    wait_for_cpu("1m");

    serve("900m");
    first.iter().for_each(Rule::release);
    wait_for_cpu("900m");
    assert_eq!(host.metric("windlass_cache_staleness_seconds", &["metrics"]), 0.0);
    assert_eq!(host.probe("/readyz"), Some(200));
}
