//! No request fails while the host changes.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
};

use super::*;

/// Runs `disturb` while `kubectl apply` keeps changing a Widget at v1, which needs all three hooks. `disturb` is given
/// a way to wait for some more of those.
fn under_a_stream(t: &Test, disturb: impl FnOnce(&dyn Fn())) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let (stopped, applied) = (AtomicBool::new(false), AtomicUsize::new(0));
    thread::scope(|scope| {
        let stream = scope.spawn(|| {
            while !stopped.load(SeqCst) {
                let size = applied.load(SeqCst) % 10;
                let file = temp_file("widget.json", widget("v1", "stream", json!({"size": size})).to_string());
                t.kubectl(&["apply", "-n", &t.namespace, "-f", file.to_str().unwrap()]).succeeds();
                applied.fetch_add(1, SeqCst);
            }
        });
        let _stop = Stop(&stopped);
        disturb(&|| {
            let wanted = applied.load(SeqCst) + 3;
            eventually("more requests", || applied.load(SeqCst) >= wanted || stream.is_finished());
        });
    });
}

#[test]
fn a_stream_of_applies_outlasts_a_reload_a_rotation_and_a_rolling_restart() {
    let t = bare_cluster();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    let replica = || op.another_host().args(&["--leader-elect"]).start();
    t.install_crds(with_only("widget", "v1").manifest().items("/crds"));
    let standby = replica();
    let name = configuration_name(&op, "widget");
    let bundles = || {
        let of_hook = |kind| t.get(kind, &name).text("/webhooks/0/clientConfig/caBundle").to_owned();
        [of_hook(VALIDATING), of_hook(MUTATING), t.get(CRD, WIDGETS).text(CONVERSION_BUNDLE).to_owned()]
    };

    let mut successors = Vec::new();
    under_a_stream(&t, |some_more| {
        some_more();
        // This brings the first hooks and the second version.
        install(&op, "widget");
        some_more();
        install(&op, Plugin::built("widget").versioned("second"));
        some_more();

        let switches = |host: &Host| host.logged(&["serving a new certificate"]).len();
        eventually_eq("one CA everywhere", || bundles().map(|it| certificates_in(&it)), [1; 3]);
        let first = bundles()[0].clone();
        let before = [&op.host, &standby].map(switches);

        op.delete("Secret", "windlass-webhooks");
        eventually_eq("both CAs everywhere", || bundles().map(|it| certificates_in(&it)), [2; 3]);
        eventually_eq("each replica to switch", || [&op.host, &standby].map(switches), before.map(|count| count + 1));
        some_more();

        for old in [&standby, &op.host] {
            successors.push(replica());
            old.stop();
            some_more();
        }
        let is_new = |bundle: &String| certificates_in(bundle) == 1 && *bundle != first;
        eventually_within(patience() * 2, "the old CA to go", || bundles().iter().all(is_new));
        some_more();
    });

    // A placeholder that is applied over a bundle is repaired.
    let before = bundles();
    let placeholder = json!([{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": "Cg=="}]);
    t.request("PATCH", &t.path(VALIDATING, &name), Some(("application/json-patch+json", &placeholder))).unwrap();
    eventually_eq("the bundle to be repaired", bundles, before);
    wait_refused(&t, &widget("v2", "big", json!({"replicas": 11})), &["maximum of 10"]);
}
