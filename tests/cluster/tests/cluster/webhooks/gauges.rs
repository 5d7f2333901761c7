//! What the metrics say about hooks, their certificate and migrations.

use std::time::{SystemTime, UNIX_EPOCH};

use super::*;
use crate::monitoring::wait_gauge;

const EXPIRY: &str = "windlass_webhook_certificate_expiry_timestamp_seconds";
const LIFETIME: &str = "windlass_webhook_certificate_lifetime_seconds";
const DAY: u64 = 86_400;

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

/// Gives the host a certificate that began a day ago, and returns its end.
fn give_certificate(op: &Operator, days_left: u64) -> f64 {
    let (now, key) = (now(), rcgen::KeyPair::generate().unwrap());
    let mut params = rcgen::CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
    params.not_before = (UNIX_EPOCH + secs(now - DAY)).into();
    params.not_after = (UNIX_EPOCH + secs(now + days_left * DAY)).into();
    let certificate = params.self_signed(&key).unwrap().pem();
    op.apply(secret("windlass-webhooks", json!({"tls.crt": certificate, "tls.key": key.serialize_pem()})));
    (now + days_left * DAY) as f64
}

#[test]
fn the_end_of_the_certificate_in_service_shows_while_a_plugin_has_hooks() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--webhook-cert-secret", "windlass-webhooks"]));
    let digest = sync(&op, guard(), &["--namespaces", &t.namespace]);
    op.wait_behind("hooks", &["WebhooksUnusable", "does not exist"]);
    wait_gauge(&op.host, "windlass_hooks_ready", &["hooks"], 0.0);
    wait_gauge(&op.host, EXPIRY, &[], None);

    for days_left in [2, 90] {
        wait_gauge(&op.host, EXPIRY, &[], give_certificate(&op, days_left));
        wait_gauge(&op.host, LIFETIME, &[], ((days_left + 1) * DAY) as f64);
        op.wait_running("hooks", &digest);
        wait_gauge(&op.host, "windlass_hooks_ready", &["hooks"], 1.0);
    }
    op.delete(CONTROLLER_PLUGIN, "hooks");
    wait_gauge(&op.host, EXPIRY, &[], None);
    wait_gauge(&op.host, "windlass_hooks_ready", &[], None);
}

#[test]
fn a_standby_shows_whose_hooks_it_cannot_serve() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    op.install(guard());
    op.registry.stop();
    let standby = op.another_host().args(&["--leader-elect"]).spawn();
    standby.wait_log(&["hooks not loaded"]);
    let own = op.host.metric(EXPIRY, &[]);
    assert_eq!(((own - now() as f64) / DAY as f64).round(), 365.0);
    wait_gauge(&standby, EXPIRY, &[], own);
    wait_gauge(&standby, "windlass_hooks_ready", &["hooks"], 0.0);
    wait_gauge(&op.host, "windlass_hooks_ready", &["hooks"], 1.0);
    op.registry.resume();
    wait_gauge(&standby, "windlass_hooks_ready", &["hooks"], 1.0);
}

#[test]
fn a_migration_counts_while_it_fails() {
    let t = bare_cluster();
    t.install_crds(with_only("widget", "v1").manifest().items("/crds"));
    t.create(widget("v1", "old", json!({"size": 3})));
    let proxy = t.proxy();
    proxy.add(on("patch update", "customresourcedefinitions/status"), Fault::Status(403));
    let op = t.operator_with(|host| host.through(&proxy));
    apply(&op, "widget", &[]);
    wait_gauge(&op.host, "windlass_failing_migrations", &["widget"], 1.0);
    op.wait_condition_saying(CONTROLLER_PLUGIN, "widget", "Ready", "True", &[WIDGETS, "is not migrated"]);
    proxy.calm();
    wait_gauge(&op.host, "windlass_failing_migrations", &["widget"], 0.0);
    t.wait_field(CRD, WIDGETS, "/status/storedVersions", json!(["v2"]));
}
