//! Tokens, logins, client certificates and proxies, through the plugin `vault-secret`. Every server here is the test's
//! own, on loopback.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use windlass_cluster_tests::*;

use crate::stated::{Stating, object, probe};

const PLUGIN: &str = "vault-secret";
const KIND: &str = "VaultSecret";
const UNUSED: &str = "root-password-never-copied";

#[derive(Default)]
struct State {
    password: String,
    /// The token of each login, and the user that the API server took it for.
    logins: Vec<(String, String)>,
    sessions: Vec<String>,
}

/// A Vault-like store, which checks each login with a real TokenReview.
#[derive(Clone)]
struct Store {
    api: Arc<Api>,
    state: Arc<Mutex<State>>,
}

fn review(api: &Api, token: &str, audiences: &[&str]) -> Value {
    let review = json!({"spec": {"token": token, "audiences": audiences}});
    let path = "/apis/authentication.k8s.io/v1/tokenreviews";
    api.request("POST", path, Some(("application/json", &review))).unwrap()["status"].take()
}

impl Store {
    fn new(t: &Test) -> Self {
        t.apply(object("v1", "ServiceAccount", "app", json!({})));
        let state = State { password: "hunter2-first".into(), ..State::default() };
        Self { api: t.within(&t.namespace).into(), state: Mutex::new(state).into() }
    }

    fn handler(&self) -> impl Fn(&Request) -> Answer + Send + Sync + use<> {
        let Self { api, state } = self.clone();
        move |request| {
            let mut state = state.lock().unwrap();
            if request.path.ends_with("/v1/auth/kubernetes/login") {
                let token = request.json().text("/jwt").to_owned();
                let status = review(&api, &token, &["vault"]);
                if status["authenticated"] != true {
                    return Answer::new(403, "");
                }
                let session = format!("hvs.LIVE-SESSION-{}", state.logins.len());
                state.logins.push((token, status.text("/user/username").into()));
                state.sessions.push(session.clone());
                return Answer::json(200, json!({"auth": {"client_token": session, "lease_duration": 3600}}));
            }
            match state.sessions.iter().any(|session| request.header("x-vault-token") == Some(session)) {
                true => Answer::json(200, json!({"data": {"data": {"password": state.password, "root": UNUSED}}})),
                false => Answer::new(403, ""),
            }
        }
    }

    fn logins(&self) -> Vec<(String, String)> {
        self.state.lock().unwrap().logins.clone()
    }
}

fn parent(name: &str, more: Value) -> Value {
    let spec = json!({"serviceAccount": "app", "role": "shop", "path": "shop/db", "keys": ["password"]}).with(more);
    object("example.windlass.dev/v1", KIND, name, json!({"spec": spec}))
}

fn host_for(t: &Test, plugin: impl Into<Plugin>, url: &str) -> HostBuilder {
    t.host().plugin(plugin).settings(PLUGIN, json!({"url": url})).allow_http(url)
}

#[track_caller]
fn wait_password(t: &Api, name: &str, password: &str) {
    t.wait_until("Secret", name, |secret| secret.secret("password") == password);
}

#[test]
fn one_login_with_a_narrow_token_serves_a_namespace_and_reaches_no_output() {
    let t = Test::shared();
    let store = Store::new(&t);
    let stub = Stub::start(store.handler());
    let other = t.new_namespace("other");
    other.apply(object("v1", "ServiceAccount", "app", json!({})));
    let op = t.operator();
    let settings = temp_file("settings.json", json!({"url": stub.url()}).to_string());
    let namespaces = format!("{},{}", t.namespace, other.namespace);
    op.install_with(
        PLUGIN,
        &["--allow-http", &stub.url(), "--settings", settings.to_str().unwrap(), "--namespaces", &namespaces],
    );

    t.create(parent("a", json!({"refresh": "1s"})));
    wait_password(&t, "a", "hunter2-first");
    t.create(parent("b", json!({})));
    wait_password(&t, "b", "hunter2-first");
    store.state.lock().unwrap().password = "hunter2-second".into();
    wait_password(&t, "a", "hunter2-second");
    t.patch("Secret", "b", json!({"stringData": {"password": "edited"}}));
    wait_password(&t, "b", "hunter2-second");
    let [(token, user)] = &store.logins()[..] else { panic!("{} logins", store.logins().len()) };
    assert_eq!(*user, format!("system:serviceaccount:{}:app", t.namespace));
    assert_ne!(review(&t, token, &[])["authenticated"], true, "the API server accepts the token");

    other.create(parent("a", json!({})));
    wait_password(&other, "a", "hunter2-second");
    assert_eq!(store.logins()[1].1, format!("system:serviceaccount:{}:app", other.namespace));

    // A revoked session is replaced, with no failed pass.
    store.state.lock().unwrap().sessions.clear();
    eventually_eq("a new login", || store.logins().len(), 3);
    assert_eq!(op.host.logged(&["pass failed"]), [""; 0]);

    let mut outputs = vec![op.host.log(), json!([t.get(KIND, "a"), t.events("a"), op.plugin(PLUGIN)]).to_string()];
    for bodies in [&[][..], &["--save-http-bodies"]] {
        let case = temp_dir().join("case");
        let why = ["why", "vaultsecret/b", "-n", &t.namespace, "--operator-namespace", &op.namespace];
        let why = t.windlass(&[&why[..], &["--save", case.to_str().unwrap()], bodies].concat()).succeeds();
        assert_mentions(&why, &["token of ServiceAccount", "for vault"]);
        let saved: String =
            fs::read_dir(case).unwrap().map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
        assert!(!bodies.is_empty() || !saved.contains(UNUSED));
        outputs.extend([why, saved]);
    }
    let signatures =
        Vec::from_iter(store.logins().into_iter().map(|(token, _)| token.rsplit('.').next().unwrap().to_owned()));
    for secret in signatures.iter().map(String::as_str).chain(["LIVE-SESSION", "hunter2"]) {
        assert_eq!(outputs.iter().find(|output| output.contains(secret)), None, "{secret}");
    }

    let upgraded = op.upgrade(&Plugin::built(PLUGIN).versioned("2"));
    op.wait_running(PLUGIN, &upgraded);
}

#[test]
fn a_token_is_refused_with_the_remedy() {
    let t = Test::shared();
    let (proxy, store) = (t.proxy(), Store::new(&t));
    let stub = Stub::start(store.handler());
    let declaring = |audience: &str| {
        Plugin::built(PLUGIN).with_manifest(|manifest| manifest["controllers"][0]["tokenAudiences"] = json!([audience]))
    };
    let own = declaring("https://kubernetes.default.svc").file();
    t.windlass(&["inspect", own.to_str().unwrap()]).fails(&["API server's own audience", "tokenAudiences"]);

    let host = host_for(&t, declaring("other"), &stub.url()).through(&proxy).start();
    t.create(parent("a", json!({})));
    t.wait_condition_saying(KIND, "a", "Ready", "False", &["is not declared", "tokenAudiences"]);

    // A cluster can give its API server any audience.
    let answer = json!({"spec": {"audiences": ["vault"]}, "status": {"token": "for-the-api-server"}});
    let unusual = proxy.add(on("create", "serviceaccounts/token"), Fault::Replay(Answer::json(201, answer)));
    host.reload(&Plugin::built(PLUGIN));
    t.wait_condition_saying(KIND, "a", "Ready", "False", &["API server's own audience"]);
    assert_eq!(stub.requests().len(), 0);
    unusual.release();

    host.restart();
    for (account, words) in [("missing", "not found"), ("../../other/x", "not the name of a ServiceAccount")] {
        t.patch(KIND, "a", json!({"spec": {"serviceAccount": account}}));
        t.wait_condition_saying(KIND, "a", "Ready", "False", &[words]);
    }
}

#[test]
fn a_token_that_a_plugin_repeats_is_masked_in_its_log_and_its_whole_status() {
    let t = Test::shared();
    t.apply(object("v1", "ServiceAccount", "app", json!({})));
    let declare = |manifest: &mut Value| manifest["controllers"][0]["tokenAudiences"] = json!(["test"]);
    let host = t.run(Plugin::built("script").with_manifest(declare));
    let parent = t.state(script("p", json!([])).with(json!({"spec": {"showTokenOf": "app"}})));
    assert_eq!(parent["status"]["note"], "the token is [redacted]");
    host.wait_log(&["the token is [redacted]"]);
}

#[test]
fn a_client_certificate_is_presented_only_for_the_parent_that_has_it() {
    let t = Test::shared();
    let (store, client) = (Store::new(&t), ServerCertificate::new().unwrap());
    let stub = Stub::start_mutual_tls(&client.ca, store.handler());
    let ca = temp_file("ca.pem", stub.ca());
    let _host = host_for(&t, PLUGIN, &stub.url()).args(&["--http-ca", ca.to_str().unwrap()]).start();
    t.create(secret("client", json!({"tls.crt": client.certificate, "tls.key": "not a key"})));
    t.create(parent("with", json!({"clientCertificate": "client"})));
    t.wait_condition_saying(KIND, "with", "Ready", "False", &["client certificate cannot be used", "PEM"]);
    t.patch("Secret", "client", json!({"stringData": {"tls.key": client.key}}));
    wait_password(&t, "with", "hunter2-first");

    t.create(parent("without", json!({})));
    t.wait_condition_saying(KIND, "without", "Ready", "False", &["cannot log in"]);
    assert_eq!(store.logins().len(), 1);
}

#[test]
fn requests_go_through_the_proxy_unless_they_are_exempt_or_not_allowed() {
    let t = Test::shared();
    let [proxy, behind, exempt] = [201, 202, 203].map(|code| Stub::start(move |_| Answer::new(code, "")));
    let with_login = proxy.url().replace("//", "//me:proxy-password@");
    let file = Plugin::built("probe").file();
    let said = t.windlass(&["run", file.to_str().unwrap(), "--http-proxy", &with_login]).fails(&["HTTPS_PROXY"]);
    assert!(!said.contains("proxy-password"));

    let host = t.host().plugin("probe").allow_http(&behind.url()).allow_http(&exempt.url());
    let host = host.allow_http(&format!("http://*:{}", proxy.port())).env("HTTP_PROXY", &with_login);
    let _host = host.args(&["--http-proxy", &proxy.url(), "--http-no-proxy", &exempt.url()]).start();
    let urls = [behind.url(), exempt.url(), proxy.url(), format!("http://localhost:{}", proxy.port())];
    let parent = t.state(probe("p", json!({"calls": urls.map(|url| json!({"url": url}))})));
    let results = parent.items("/status/calls").iter().map(|it| it.get("cause").unwrap_or(&it["status"]).clone());
    assert_eq!(Value::from_iter(results), json!([201, 203, "not-declared", "not-declared"]));

    let carried = &proxy.requests()[0];
    assert_eq!(carried.path, format!("{}/", behind.url()));
    assert_eq!(carried.header("proxy-authorization"), Some("Basic bWU6cHJveHktcGFzc3dvcmQ="));
    assert_eq!((behind.requests().len(), exempt.requests()[0].header("proxy-authorization")), (0, None));
}
