//! Registries and logins as they are found in the field.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::*;

const BASIC: &str = "Basic cm9ib3Q6cA==";

fn address_of(stub: &Stub) -> String {
    format!("127.0.0.1:{}", stub.port())
}

/// `windlass` in a home folder with these files.
fn at_home(files: &[(&str, Value)]) -> Command {
    let home = temp_dir();
    for (path, content) in files {
        fs::create_dir_all(home.join(path).parent().unwrap()).unwrap();
        fs::write(home.join(path), content.as_str().map_or_else(|| content.to_string(), String::from)).unwrap();
        fs::set_permissions(home.join(path), fs::Permissions::from_mode(0o700)).unwrap();
    }
    let mut windlass = command("windlass");
    windlass.env("HOME", &home).env("XDG_RUNTIME_DIR", home.join("run")).env("PATH", home.join("bin"));
    for variable in ["DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_CONFIG_HOME"] {
        windlass.env_remove(variable);
    }
    windlass
}

fn push_through(front: &Stub, name: &str) -> Output {
    let address = address_of(front);
    let mut windlass = at_home(&[(".docker/config.json", docker_config(&address, "p"))]);
    run(windlass.arg("push").arg(Plugin::built("hello").file()).arg(format!("{address}/{name}")).arg("--plain-http"))
}

fn basic_challenge() -> Answer {
    Answer::new(401, "").header("www-authenticate", r#"Basic realm="test""#)
}

#[test]
fn a_push_logs_in_when_only_writes_need_it_and_outlasts_a_busy_registry() {
    let registry = Registry::plain();
    let puts = AtomicUsize::new(0);
    let front = registry.front(move |request, fetch| match request.method.as_str() {
        "GET" | "HEAD" => fetch(&request.path),
        _ if request.header("authorization") != Some(BASIC) => basic_challenge(),
        "PUT" if request.path.ends_with("/frozen") => Answer::new(400, "the tag is immutable"),
        "PUT" => match puts.fetch_add(1, Ordering::Relaxed) {
            0 => Answer::new(429, "").header("retry-after", "0"),
            1 => Answer::new(502, ""),
            _ => fetch(&request.path),
        },
        _ => fetch(&request.path),
    });
    push_through(&front, "hello:1").succeeds();
    registry.run("oras", &["pull", &registry.image("hello:1"), "-o", temp_dir().to_str().unwrap()]).succeeds();
    push_through(&front, "hello:frozen").fails(&["400", "the tag is immutable"]);
}

#[test]
fn a_token_has_the_scope_that_the_challenge_names_and_is_renewed_when_it_expires() {
    let registry = Registry::plain();
    let serial = AtomicUsize::new(0);
    let front = registry.front(move |request, fetch| {
        let is_read = matches!(request.method.as_str(), "GET" | "HEAD");
        let current = serial.load(Ordering::Relaxed);
        if request.path.starts_with("/token") {
            let is_in_scope = request.path.contains("scope=repository%3Acache%2Fhello%3Apull");
            return Answer::json(
                200,
                json!({"token": if is_in_scope { current.to_string() } else { "useless".into() }}),
            );
        }
        if request.header("authorization") == Some(&format!("Bearer {current}")) {
            // Each token is good for one request.
            serial.fetch_add(1, Ordering::Relaxed);
            return fetch(&request.path);
        }
        let realm = format!("http://{}/token", request.header("host").unwrap());
        let scope = format!("repository:cache/hello:{}", if is_read { "pull" } else { "pull,push" });
        Answer::new(401, "").header("www-authenticate", &format!(r#"Bearer realm="{realm}",scope="{scope}""#))
    });
    push_through(&front, "hello:1").succeeds();
    run(at_home(&[]).args(["inspect", "--plain-http", &format!("{}/hello:1", address_of(&front))])).succeeds();
}

#[test]
fn logins_are_found_where_docker_and_podman_keep_them() {
    const DOCKER: &str = ".docker/config.json";
    const PODMAN: &str = "run/containers/auth.json";
    let registry = Registry::plain();
    registry.push("hello", "team/hello:1");
    let front = registry.front(|request, fetch| match request.header("authorization") {
        Some(BASIC | "Bearer direct") => fetch(&request.path),
        _ => basic_challenge(),
    });
    let at = address_of(&front);
    let inspect = |address: &str, files: &[(&str, Value)]| {
        let helpers = [
            ("bin/docker-credential-good", json!("#!/bin/sh\necho '{\"Username\":\"robot\",\"Secret\":\"p\"}'")),
            ("bin/docker-credential-empty", json!("#!/bin/sh\necho credentials not found in native keychain; exit 1")),
        ];
        run(at_home(&[files, &helpers].concat()).args(["inspect", "--plain-http", &format!("{address}/team/hello:1")]))
    };
    let good = docker_config(&at, "p");
    let stale = docker_config(&at, "old");
    for files in [
        vec![(DOCKER, stale.with(json!({"credsStore": "good"})))],
        vec![(DOCKER, json!({"credsStore": "good", "auths": {&at: {"auth": ""}}}))],
        vec![(DOCKER, json!({"credsStore": "absent", "credHelpers": {&at: "good"}}))],
        vec![(DOCKER, good.with(json!({"credsStore": ""})))],
        vec![(DOCKER, good.with(json!({"credsStore": "empty"})))],
        vec![(DOCKER, good.with(json!({"credsStore": "absent", "credHelpers": {&at: ""}})))],
        vec![(DOCKER, docker_config(&format!("https://{at}/v2"), "p"))],
        vec![(DOCKER, json!({"auths": {&at: {"username": "robot", "password": "p"}, "other": {"auth": "?"}}}))],
        vec![(DOCKER, json!({"auths": {&at: {"registrytoken": "direct"}}}))],
        vec![(DOCKER, json!("")), (".config/containers/auth.json", good.clone())],
        vec![(DOCKER, stale.clone()), (PODMAN, good.clone())],
        vec![(PODMAN, stale.with(docker_config(&format!("{at}/team"), "p")))],
    ] {
        let output = inspect(&at, &files);
        assert!(output.status.success(), "{files:?}: {}", output.stderr);
    }
    inspect(&at, &[(PODMAN, docker_config(&format!("{at}/te"), "p"))]).fails(&["no credentials"]);
    let said = inspect(&at, &[(DOCKER, json!("{\"auths\": hunter2"))]).fails(&[DOCKER, "not a Docker config"]);
    assert!(!said.contains("hunter2"));
    // A public plugin needs no login, so a helper that is missing does not matter.
    inspect(&registry.address(), &[(DOCKER, json!({"credsStore": "absent"}))]).succeeds();
}

#[test]
fn a_poll_of_a_signed_tag_gets_no_manifest_until_the_tag_moves() {
    let t = Test::shared();
    let op = t.operator();
    let key = SigningKey::generate();
    let publish = |plugin: Plugin| {
        let digest = op.registry.push(plugin, "script:1");
        op.registry.sign(&format!("script@{digest}"), &key, SignatureForm::Tag);
        digest
    };
    let first = publish(Plugin::built("script"));
    let front = op.registry.front(|request, fetch| fetch(&request.path));
    let options = ["--poll-interval", "1s", "--verify-key", &key.public_file()];
    op.apply_all(op.manifests("script", &format!("{}/script:1", address_of(&front)), &options));
    op.wait_running("script", &first);

    let before = front.requests().len();
    let polls = eventually("two polls", || {
        let requests = front.requests().split_off(before);
        (requests.iter().filter(|request| request.path.ends_with("/manifests/1")).count() >= 2).then_some(requests)
    });
    assert!(polls.iter().all(|poll| poll.method == "HEAD" || !poll.path.contains("/manifests/")), "{polls:#?}");
    op.wait_running("script", &publish(Plugin::built("script").versioned("2")));
}

#[test]
fn a_poll_follows_a_tag_where_a_head_says_nothing() {
    let t = Test::shared();
    let op = t.operator();
    let first = op.registry.push("script", "script:1");
    let heads = AtomicUsize::new(0);
    let front = op.registry.front(move |request, fetch| match request.method.as_str() {
        "HEAD" => Answer::new([200, 403, 404, 405][heads.fetch_add(1, Ordering::Relaxed) % 4], ""),
        _ => fetch(&request.path),
    });
    op.apply_all(op.manifests("script", &format!("{}/script:1", address_of(&front)), &["--poll-interval", "1s"]));
    op.wait_running("script", &first);
    eventually("each sort of answer", || front.requests().iter().filter(|it| it.method == "HEAD").count() >= 4);
    op.wait_running("script", &op.registry.push(Plugin::built("script").versioned("2"), "script:1"));
    assert!(op.events("script").iter().all(|event| event["type"] == "Normal"));
}
