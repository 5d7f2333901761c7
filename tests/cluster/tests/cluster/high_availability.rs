//! Two replicas and their Lease. Times are the API server's own, from its audit log.

use jiff::Timestamp;
use windlass_cluster_tests::*;

struct Replicas {
    /// Its host leads, and reaches the API server through the proxy.
    op: Operator,
    /// Another user, so that the audit log tells the two apart.
    standby: Host,
    proxy: Proxy,
}

impl Replicas {
    fn start(t: &Test) -> Self {
        let proxy = t.proxy();
        let op = t.operator_with(|host| host.args(&["--leader-elect"]).through(&proxy));
        op.install("script");
        let standby = op.another_host().args(&["--leader-elect"]).user(&t.administrator()).start();
        assert_eq!(standby.logged(&["plugin warm"]).len(), 1, "a standby is ready only once it is warm");
        eventually("the standby to read the Lease", || standby.calls().iter().any(|call| call.resource == "leases"));
        Self { op, standby, proxy }
    }

    fn holder(&self) -> String {
        self.op.get("Lease", "windlass").text("/spec/holderIdentity").to_owned()
    }

    fn wait_takeover(&self) -> Call {
        eventually("the standby to take the Lease", || lease_writes(&self.standby).into_iter().next())
    }
}

fn lease_writes(host: &Host) -> Vec<Call> {
    host.calls()
        .into_iter()
        .filter(|call| call.resource == "leases" && call.verb != "get" && call.succeeded())
        .collect()
}

fn seconds(from: &str, to: &str) -> f64 {
    to.parse::<Timestamp>().unwrap().duration_since(from.parse().unwrap()).as_secs_f64()
}

fn parent(name: &str, text: &str) -> Value {
    script(name, [child(config_map(name, json!({"text": text})))])
}

fn reconcile(t: &Test, text: &str) {
    t.apply(parent("web", text));
    t.wait_field("ConfigMap", "web", "/data/text", text);
    t.wait_condition("Script", "web", "Ready", "True");
}

#[test]
fn the_standby_takes_over_from_a_killed_leader_once_the_lease_has_expired() {
    let t = Test::shared();
    let pair = Replicas::start(&t);
    reconcile(&t, "one");
    assert_eq!(pair.op.host.metric("leader_election_master_status", &["name=\"windlass\""]), 1.0);
    assert_mentions(pair.standby.metrics(), &["leader_election_master_status{name=\"windlass\"} 0"]);
    assert_eq!(pair.standby.writes(), []);

    let killed = Timestamp::now().to_string();
    pair.op.host.kill();
    let takeover = pair.wait_takeover();
    let gap = seconds(&lease_writes(&pair.op.host).pop().unwrap().received, &takeover.received);
    println!("took over {:.2} s after the kill", seconds(&killed, &takeover.answered));
    assert!((15.0..30.0).contains(&gap), "took over {gap} s after the last renewal");
    reconcile(&t, "two");
    assert_eq!(pair.standby.metric("leader_election_master_status", &[]), 1.0);
}

#[test]
fn a_warm_standby_takes_over_at_once_after_sigterm() {
    let t = Test::shared();
    let pair = Replicas::start(&t);
    reconcile(&t, "one");
    let second = pair.op.upgrade(&Plugin::built("script").versioned("2.0.0"));
    pair.op.wait_running("script", &second);
    pair.standby.wait_log(&["plugin warm", &second]);
    pair.op.registry.stop();

    let signalled = Timestamp::now().to_string();
    pair.op.host.stop();
    let takeover = pair.wait_takeover();
    let gap = seconds(&lease_writes(&pair.op.host).pop().unwrap().answered, &takeover.received);
    println!("took over {:.2} s after SIGTERM", seconds(&signalled, &takeover.answered));
    // A Lease that was left to expire would take 15 s.
    assert!(gap < 10.0, "took over {gap} s after the release");
    reconcile(&t, "two");
    let child_writes: Vec<_> = pair.standby.writes().into_iter().filter(|call| call.resource == "configmaps").collect();
    assert_eq!(summaries(&child_writes), ["patch configmaps web"]);
    println!("first write {:.2} s after the takeover", seconds(&takeover.answered, &child_writes[0].answered));
}

#[test]
fn a_new_leader_whose_watch_missed_a_reload_never_starts_the_revision_before_it() {
    let t = Test::shared();
    let (op, proxy) = (t.operator_with(|host| host.args(&["--leader-elect"])), t.proxy());
    let first = op.install("script");
    let standby = op.another_host().args(&["--leader-elect"]).through(&proxy).start();
    standby.wait_log(&["plugin warm", &first]);
    let lag = proxy.add(on("watch", "controllerplugins"), Fault::HoldEvents);
    let second = op.upgrade(&Plugin::built("script").versioned("2.0.0"));
    op.wait_running("script", &second);
    lag.wait_hit();

    op.host.stop();
    assert_mentions(standby.wait_log(&["plugin running"]), &[&second]);
    reconcile(&t, "one");
}

#[test]
fn a_leader_cut_off_from_its_lease_stops_writing_before_the_standby_starts() {
    let t = Test::shared();
    let pair = Replicas::start(&t);
    reconcile(&t, "one");
    let cut = pair.proxy.add(on("*", "leases"), Fault::BlackHole);
    cut.wait_hit();
    let cut_at = Timestamp::now().to_string();

    let mut edits = 0;
    let first = eventually("the standby to write", || {
        edits += 1;
        t.apply(parent("web", &format!("edit {edits}")));
        pair.standby.writes().into_iter().map(|call| call.received).min()
    });
    pair.op.host.wait_exit().fails(&["lease lost"]);
    let last = pair.op.host.writes().into_iter().map(|call| call.answered).max().unwrap();
    println!("{:.2} s passed between the two leaders' writes", seconds(&last, &first));
    assert!(seconds(&cut_at, &last) > 0.0, "the leader had nothing to write while it was cut off");
    assert!(last < first, "the old leader wrote at {last}, and the new one at {first}");
    reconcile(&t, "two");
}

#[test]
fn a_leader_outlasts_a_failed_renewal_and_a_deleted_lease_but_yields_to_another_holder() {
    let t = Test::shared();
    let pair = Replicas::start(&t);
    let leader = pair.holder();
    for fault in [Fault::Status(500), Fault::LoseReply] {
        let renewals = lease_writes(&pair.op.host).len();
        pair.proxy.add(on("update", "leases").once(), fault).wait_hit();
        eventually("two more renewals", || lease_writes(&pair.op.host).len() > renewals + 1);
    }
    pair.op.delete("Lease", "windlass");
    pair.op.wait_field("Lease", "windlass", "/spec/holderIdentity", leader);
    assert_eq!(lease_writes(&pair.standby), []);

    pair.op.patch("Lease", "windlass", json!({"spec": {"holderIdentity": "another"}}));
    pair.op.host.wait_exit().fails(&["lease lost", "another process holds it"]);
    assert_eq!(pair.holder(), "another");
}

#[test]
fn work_does_not_starve_the_lease_or_the_probes() {
    let t = Test::shared();
    let pair = Replicas::start(&t);
    let leader = pair.holder();
    let still_leads = || pair.holder() == leader && pair.op.host.probe("/healthz") == Some(200);
    pair.op.edit("script", json!({"limits": {"cpuTime": "2s"}}));
    // No earlier run has left this one compiled.
    let second = pair.op.upgrade(&Plugin::built("script").stamped(&Timestamp::now().to_string()));
    for number in 0..4 {
        t.create(script(&format!("spin-{number}"), json!([])).with(json!({"spec": {"fail": "spin"}})));
    }
    for number in 0..200 {
        t.create(parent(&format!("flood-{number}"), "one"));
    }
    consistently(secs(16), "the leader leads and answers its probe", still_leads);
    // That was longer than a Lease lasts. From here on they would only take CPU from other tests.
    for number in 0..4 {
        t.delete("Script", &format!("spin-{number}"));
    }
    pair.op.wait_running("script", &second);
    eventually_eq("every child", || t.list("ConfigMap", "windlass.dev/plugin").len(), 200);
    assert!(still_leads());
    assert_eq!(lease_writes(&pair.standby), []);
}

#[test]
fn sigterm_waits_for_the_writes_on_their_way_and_only_then_releases_the_lease() {
    let t = Test::shared();
    let pair = Replicas::start(&t);
    let leader = pair.holder();
    let held = pair.proxy.add(on("write", "configmaps").named("first"), Fault::Hold);
    let second = child(config_map("second", json!({}))).with(json!({"after": ["first"]}));
    // A write may take only as long as the Lease is sure to last.
    let renewals = lease_writes(&pair.op.host).len();
    eventually("a renewal", || lease_writes(&pair.op.host).len() > renewals);
    t.create(script("web", [child(config_map("first", json!({}))), second]));
    held.wait_hit();

    pair.op.host.signal(Signal::TERM);
    pair.op.host.wait_log(&["cutting passes short"]);
    consistently(secs(1), "the leader keeps the Lease", || pair.op.host.is_running() && pair.holder() == leader);
    held.release();
    pair.op.host.wait_exit().succeeds();

    let writes = pair.op.host.writes();
    assert!(writes.iter().any(|write| write.name == "first") && writes.iter().all(|write| write.name != "second"));
    t.wait_for("ConfigMap", "second");
    let takeover = pair.wait_takeover();
    assert!(writes.iter().all(|write| write.answered < takeover.received));
    assert!(seconds(&lease_writes(&pair.op.host).pop().unwrap().answered, &takeover.received) < 15.0);
}

#[test]
fn sigterm_cuts_short_a_pass_that_only_waits_and_releases_the_lease() {
    let t = Test::shared();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", silent.local_addr().unwrap());
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    op.install_with("probe", &["--allow-http", &origin]);
    t.create(crate::stated::probe("p", json!({"calls": [{"url": origin, "timeout": "1h"}]})));
    silent.set_nonblocking(true).unwrap();
    let _call = eventually("the call", || silent.accept().ok());

    op.host.signal(Signal::TERM);
    op.host.wait_exit().succeeds();
    assert_eq!(op.host.logged(&["abandoning"]), [""; 0]);
    assert_eq!(op.get("Lease", "windlass").text("/spec/holderIdentity"), "");
}
