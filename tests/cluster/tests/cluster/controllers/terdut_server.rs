use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
    mpsc,
};

use super::*;

const SERVER: &str = "TerdutServer";
const KEY: &str = "a-very-private-key";

/// A TerdutServer's namespace, the operator's, and a server whose answer can be changed.
struct World {
    t: Test,
    ops: Api,
    stub: Stub,
    code: Arc<AtomicU16>,
}

impl World {
    fn new() -> Self {
        let (t, code) = (Test::shared(), Arc::new(AtomicU16::new(200)));
        let answer = code.clone();
        let stub = Stub::start(move |_| Answer::new(answer.load(Ordering::Relaxed), "the server's own words"));
        Self { ops: t.new_namespace("ops"), t, stub, code }
    }

    /// Unless `settings` shortens them, the timers are so long that only a watch can explain a pass.
    fn host(&self, settings: Value) -> HostBuilder {
        let usual = json!({"operatorNamespace": self.ops.namespace, "resyncInterval": "1h", "waitInterval": "1h"});
        self.t
            .host()
            .plugin("terdut-server")
            .settings("terdut-server", usual.with(settings))
            .allow_http(&self.stub.url())
    }

    fn ready(settings: Value) -> (Self, Host) {
        let world = Self::new();
        world.ops.create(credential());
        let host = world.host(settings).start();
        world.t.create(server("t", &world.stub.url()));
        world.wait_both("t", "True", &["Adopted"]);
        (world, host)
    }

    #[track_caller]
    fn wait_both(&self, name: &str, status: &str, words: &[&str]) -> Value {
        self.t.wait_condition_saying(SERVER, name, "Bootstrapped", status, words);
        self.t.wait_condition_saying(SERVER, name, "Ready", status, words);
        let server = self.t.get(SERVER, name);
        assert_eq!(server["status"]["observedGeneration"], server["metadata"]["generation"]);
        assert_eq!(server["status"].get("credentialsSecretRef").is_some(), status == "True");
        server
    }

    /// Waits for exactly these Events about `t`, in any order, each as its type and reason.
    #[track_caller]
    fn wait_events(&self, expected: &[&str]) {
        let events = || {
            let describe = |event: &Value| format!("{} {}", event.text("/type"), event.text("/reason"));
            let mut events: Vec<_> = self.t.events("t").iter().map(describe).collect();
            events.sort();
            events
        };
        eventually_eq("the Events", events, expected);
        consistently(secs(2), "there is no further Event", || events() == expected);
    }
}

fn credential() -> Value {
    secret("cred", json!({"key": KEY}))
}

fn server(name: &str, endpoint: &str) -> Value {
    let spec = json!({"endpoint": endpoint, "credentialsSecretRef": {"name": "cred", "key": "key"}});
    object("terdut.ryuvia.com/v1alpha1", SERVER, name, json!({"spec": spec}))
}

#[test]
fn a_server_that_answers_is_adopted_after_one_probe_without_a_credential() {
    let (w, _host) = World::ready(json!({}));
    let server = w.t.get(SERVER, "t");
    assert_eq!(server["status"]["credentialsSecretRef"], json!({"name": "cred", "key": "key"}));
    assert_mentions(&server.condition("Bootstrapped").unwrap()["message"], &["cred", "key"]);
    w.wait_events(&["Normal Adopted"]);
    let note = &server.condition("Ready").unwrap()["message"];
    let event =
        json!({"reportingController": "terdutserver-controller", "action": "Adopted", "note": note, "related": null});
    assert_eq!(departure(&w.t.events("t")[0], &event), None);
    let [request] = &w.stub.requests()[..] else { panic!("its own status write brought another probe") };
    assert_eq!((&*request.method, &*request.path, request.header("authorization")), ("GET", "/api/version", None));
}

#[test]
fn a_missing_reference_is_reported_with_the_remedy() {
    let w = World::new();
    let _host = w.host(json!({"waitInterval": "300ms"})).start();
    w.t.create(server("t", &w.stub.url()).with(json!({"spec": {"credentialsSecretRef": null}})));
    w.wait_both("t", "False", &["CredentialsSecretRefRequired", "spec.credentialsSecretRef", "/api/service-accounts"]);
    w.wait_events(&["Warning CredentialsSecretRefRequired"]);
    assert!(w.stub.requests().is_empty());
}

#[test]
fn only_a_secret_in_the_operators_namespace_counts_and_its_arrival_is_seen() {
    let w = World::new();
    w.t.create(credential());
    let _host = w.host(json!({})).start();
    w.t.create(server("t", &w.stub.url()));
    w.wait_both("t", "False", &["CredentialsSecretNotFound", "cred", &w.ops.namespace]);
    assert!(w.stub.requests().is_empty());
    w.ops.create(credential());
    w.wait_both("t", "True", &["Adopted"]);
}

#[test]
fn an_absent_or_empty_key_is_invalid() {
    let w = World::new();
    let _host = w.host(json!({})).start();
    for (name, data) in [("absent", json!({"other": "x"})), ("empty", json!({"key": ""}))] {
        w.ops.create(secret(&format!("cred-{name}"), data));
        let reference = json!({"spec": {"credentialsSecretRef": {"name": format!("cred-{name}")}}});
        w.t.create(server(name, &w.stub.url()).with(reference));
        w.wait_both(name, "False", &["CredentialsSecretInvalid", &format!("cred-{name}"), "key key"]);
    }
    assert!(w.stub.requests().is_empty());
}

#[test]
fn the_removal_of_the_secret_is_seen() {
    let (w, _host) = World::ready(json!({}));
    w.ops.delete("Secret", "cred");
    w.wait_both("t", "False", &["CredentialsSecretNotFound"]);
}

#[test]
fn an_outage_gives_one_event_each_way() {
    let (w, _host) = World::ready(json!({"resyncInterval": "500ms", "waitInterval": "500ms"}));
    w.code.store(503, Ordering::Relaxed);
    let server = w.wait_both("t", "False", &["ServerUnreachable", "503", &w.stub.url()]);
    assert!(!server.to_string().contains("own words"));
    w.wait_events(&["Normal Adopted", "Warning ServerUnreachable"]);
    w.code.store(200, Ordering::Relaxed);
    w.wait_both("t", "True", &["Adopted"]);
    w.wait_events(&["Normal Adopted", "Normal Adopted", "Warning ServerUnreachable"]);
}

#[test]
fn a_silent_server_times_out_and_delays_no_other() {
    let w = World::new();
    w.ops.create(credential());
    let (_hang_up, end) = mpsc::channel::<()>();
    let end = std::sync::Mutex::new(end);
    let silent = Stub::start(move |_| {
        let _ = end.lock().unwrap().recv();
        Answer::new(200, "")
    });
    // No timeout frees the way for t, however slow the machine is.
    let host = w.host(json!({"probeTimeout": "1h"})).limit("timeout", "1h").allow_http(&silent.url()).start();
    w.t.create(server("u", &silent.url()));
    eventually("the probe of u", || !silent.requests().is_empty());
    w.t.create(server("t", &w.stub.url()));
    w.wait_both("t", "True", &["Adopted"]);
    assert_eq!(w.t.get(SERVER, "u").get("status"), None, "t had to wait for u");

    host.kill();
    let _host = w.host(json!({"probeTimeout": "1s"})).allow_http(&silent.url()).start();
    w.wait_both("u", "False", &["ServerUnreachable", "timeout"]);
}

#[test]
fn resyncs_probe_and_write_nothing() {
    let (w, host) = World::ready(json!({"resyncInterval": "1s"}));
    w.wait_events(&["Normal Adopted"]);
    host.settle();
    let (before, probes) = (w.t.get(SERVER, "t"), w.stub.requests().len());
    eventually("three more probes", || w.stub.requests().len() >= probes + 3);
    host.assert_quiet(secs(1));
    assert_untouched(&w.t, &before);
}

#[test]
fn a_server_that_is_not_permitted_is_reached_neither_directly_nor_by_redirect() {
    let w = World::new();
    w.ops.create(credential());
    let forbidden = Stub::start(|_| Answer::new(200, ""));
    let target = format!("{}/api/version", forbidden.url());
    let redirecting = Stub::start(move |_| Answer::new(302, "").header("location", &target));
    let _host = w.host(json!({})).allow_http(&redirecting.url()).start();
    w.t.create(server("t", &format!("{}/50%25s", forbidden.url())));
    w.t.create(server("u", &redirecting.url()));
    w.wait_both("t", "False", &["ServerUnreachable", "not permitted"]);
    w.t.wait_event("t", &["Warning", "/50%25s/api/version"]);
    w.wait_both("u", "False", &["ServerUnreachable", "302"]);
    assert!(forbidden.requests().is_empty());
}

#[test]
fn a_refused_connection_gives_a_stable_message() {
    let w = World::new();
    w.ops.create(credential());
    // Bound and not listening, so that no other test gets the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("http://{}", socket.local_addr().unwrap());
    let host = w.host(json!({"waitInterval": "300ms"})).allow_http(&closed).start();
    w.t.create(server("t", &closed));
    w.wait_both("t", "False", &["ServerUnreachable", "refused"]);
    w.wait_events(&["Warning ServerUnreachable"]);
    assert_eq!(host.settle().len(), 2);
}

#[test]
fn deletion_is_immediate_and_stops_the_probes() {
    let (w, host) = World::ready(json!({"resyncInterval": "300ms"}));
    let (secret, server) = (w.ops.get("Secret", "cred"), w.t.get(SERVER, "t"));
    w.wait_events(&["Normal Adopted"]);
    w.t.delete(SERVER, "t");
    assert!(!w.t.exists(SERVER, "t"));
    eventually("the probes to stop", || {
        let probes = w.stub.requests().len();
        std::thread::sleep(secs(3));
        w.stub.requests().len() == probes
    });
    assert_untouched(&w.ops, &secret);
    let shown = format!("{server} {} {}", json!(w.t.events("t")), host.log());
    assert!(!shown.contains(KEY) && !shown.contains(secret.text("/data/key")));
}
