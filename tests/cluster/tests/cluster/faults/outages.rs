//! Connections that stay open and say nothing, and watches that are refused.

use super::*;

const STALENESS: &str = "windlass_cache_staleness_seconds";

fn settled(t: &Test) -> (Host, Proxy) {
    let proxy = t.proxy();
    let host = t.host().plugin(map_script()).through(&proxy).args(&["--kube-api-timeout", "3s"]).start();
    // On a busy machine a write may miss so short a deadline and still have happened.
    t.create(script("p", [plain("a")]));
    t.wait_condition("Script", "p", "Ready", "True");
    (host, proxy)
}

/// A watch that is being renewed cannot be interrupted, so this tries until one is.
fn interrupt(proxy: &Proxy, how: Interruption) {
    eventually("an open watch", || proxy.interrupt(on("watch", "configmaps"), how) > 0);
}

#[test]
fn a_silent_watch_shows_in_health_and_metrics_and_loses_no_event() {
    let t = Test::shared();
    let (host, proxy) = settled(&t);
    interrupt(&proxy, Interruption::Silence);
    let unanswered = proxy.add(on("list watch", "configmaps"), Fault::BlackHole);
    proxy.interrupt(on("watch", "configmaps"), Interruption::Silence);
    t.delete("ConfigMap", "a");
    eventually("the staleness to show", || host.metric(STALENESS, &["configmaps"]) > 0.0);
    eventually_eq("the host to be unready", || host.probe("/readyz"), Some(503));
    assert_eq!(host.probe("/healthz"), Some(200), "a restart would not help");

    unanswered.release();
    t.wait_for("ConfigMap", "a");
    host.wait_ready();
    eventually_eq("the cache to be fresh", || host.metric(STALENESS, &[]), 0.0);
}

#[test]
fn a_list_or_write_that_is_never_answered_in_full_meets_its_deadline() {
    let t = Test::shared();
    let (_host, proxy) = settled(&t);
    let list = proxy.add(on("list", "configmaps").once(), Fault::StallReply);
    interrupt(&proxy, Interruption::Expire);
    eventually("half of a list", || !list.answers().is_empty());
    t.delete("ConfigMap", "a");
    t.wait_for("ConfigMap", "a");

    for fault in [Fault::BlackHole, Fault::StallReply] {
        let write = proxy.add(on("write", "configmaps").once(), fault.clone());
        t.delete("ConfigMap", "a");
        write.wait_hit();
        if matches!(fault, Fault::StallReply) {
            t.wait_for("ConfigMap", "a");
            t.delete("ConfigMap", "a");
        }
        t.wait_for("ConfigMap", "a");
    }
    t.wait_condition("Script", "p", "Ready", "True");
}

#[test]
fn a_watch_that_is_throttled_and_then_expired_loses_no_event() {
    let t = Test::shared();
    let (host, proxy) = settled(&t);
    let throttled = proxy.add(on("list watch", "configmaps"), Fault::Status(429));
    proxy.interrupt(on("watch", "configmaps"), Interruption::Cut);
    throttled.wait_hit();
    t.delete("ConfigMap", "a");
    eventually("the staleness to show", || host.metric(STALENESS, &["configmaps"]) > 0.0);

    // From here on only a new list can tell of the deletion.
    proxy.add(on("watch", "configmaps"), Fault::Status(410));
    throttled.release();
    t.wait_for("ConfigMap", "a");
}
