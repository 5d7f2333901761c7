//! `windlass push`, `pull` and `inspect` against a real registry, oras and cosign.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use windlass_cluster_tests::*;

const WASM: &str = "application/wasm";

/// Runs `windlass pull` and asserts that it wrote the plugin.
#[track_caller]
fn assert_pulls(windlass: &mut Command, image: &str, plugin: &Plugin) {
    let folder = temp_dir();
    run(windlass.args(["pull", image]).current_dir(&folder)).succeeds();
    assert!(fs::read(folder.join(format!("{}.wasm", plugin.name))).unwrap() == *plugin.bytes);
}

/// `windlass` with this Docker config, and plain HTTP for this address.
fn logged_in(address: &str, config: Value) -> Command {
    let mut windlass = command("windlass");
    let config = temp_file("config.json", config.to_string());
    windlass.env("DOCKER_CONFIG", config.parent().unwrap()).env("REGISTRY_AUTH_FILE", temp_dir().join("none"));
    windlass.env("WINDLASS_REGISTRY_CONFIG", temp_file("config.yaml", json!({"plainHTTP": [address]}).to_string()));
    windlass
}

fn address_of(stub: &Stub) -> String {
    format!("127.0.0.1:{}", stub.port())
}

#[test]
fn a_push_has_the_wasm_layout_and_one_digest_everywhere_and_oras_pulls_it() {
    let (registry, script) = (Registry::plain(), Plugin::built("script"));
    let digest = registry.push(&script, "team/script:1");
    assert_eq!(Registry::with_tls().push(&script, "elsewhere:2"), digest);

    let manifest = registry.manifest(&digest);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    let [layer] = manifest.items("/layers") else { panic!("{manifest:#}") };
    assert_eq!(layer["mediaType"], WASM);
    let config = registry.manifest(manifest.text("/config/digest"));
    assert_eq!((config.text("/architecture"), config.text("/os")), ("wasm", "wasip2"));
    assert_eq!(config["layerDigests"], json!([layer["digest"]]));
    assert_mentions(&config["component"]["exports"], &["windlass:controller/reconciler@"]);
    assert_mentions(&config["component"]["imports"], &["windlass:controller/"]);

    let folder = temp_dir();
    registry.run("oras", &["pull", &registry.image("team/script:1"), "-o", folder.to_str().unwrap()]).succeeds();
    assert!(fs::read(folder.join("script.wasm")).unwrap() == *script.bytes);
}

#[test]
fn what_oras_pushes_is_pulled_with_or_without_a_media_type() {
    let (registry, script) = (Registry::plain(), Plugin::built("script"));
    registry.push_with_oras(&script.bytes, WASM, "typed:1", &[]);
    let mut untyped = registry.command("oras");
    untyped.args(["push", "--plain-http", &registry.image("untyped:1"), "script.wasm"]);
    run(untyped.current_dir(script.file().parent().unwrap())).succeeds();
    for name in ["typed:1", "untyped:1"] {
        assert_pulls(&mut logged_in(&registry.address(), json!({})), &registry.image(name), &script);
    }
}

#[test]
fn inspect_describes_a_file_and_a_reference_alike() {
    let (registry, probe) = (Registry::plain(), Plugin::built("probe"));
    let digest = registry.push(&probe, "probe:1");
    let (file, image) = (probe.file().display().to_string(), registry.image("probe:1"));
    for target in [&file, &image] {
        let words =
            ["Controller cluster", "Probe (test.windlass.dev/v1)", "probes.test.windlass.dev", "sharedNamespace"];
        assert_mentions(registry.run("windlass", &["inspect", target]).succeeds(), &words);
    }
    let yaml = windlass(&["inspect", &file, "-o", "yaml"]).documents().remove(0);
    let json = registry.run("windlass", &["inspect", &image, "-o", "json"]).documents().remove(0);
    assert_eq!(yaml["manifest"], json["manifest"]);
    assert_eq!(json["manifest"]["crds"], probe.manifest()["crds"]);
    assert_eq!(json["digest"], digest);
    windlass(&["inspect", "plugins/mistyped"]).fails(&["there is no file plugins/mistyped"]);
}

#[test]
fn a_password_comes_from_the_docker_config_or_its_helper_and_is_never_printed() {
    let (registry, script) = (Registry::with_password(), Plugin::built("script"));
    registry.push(&script, "script:1");
    let (address, image) = (registry.address(), registry.image("script:1"));
    assert_pulls(&mut logged_in(&address, docker_config(&address, registry.password())), &image, &script);

    let login = json!({"Username": "robot", "Secret": registry.password()});
    let helper = temp_file("docker-credential-test", format!("#!/bin/sh\nread -r server\necho '{login}'\n"));
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
    let mut helped = logged_in(&address, json!({"credHelpers": {&address: "test"}}));
    assert_pulls(helped.env("PATH", helper.parent().unwrap()), &image, &script);

    let file = script.file().display().to_string();
    for arguments in [&["pull", &image][..], &["push", &file, &image]] {
        run(logged_in(&address, json!({})).args(arguments)).fails(&["no credentials", "docker login"]);
        let refusal = run(logged_in(&address, docker_config(&address, "hunter2")).args(arguments)).fails(&["denied"]);
        assert!(!refusal.contains("hunter2"));
    }
    run(logged_in(&address, json!({"credsStore": "absent"})).args(["pull", &image])).fails(&["credential helper"]);
}

#[test]
fn a_token_service_is_asked_anonymously_with_a_password_or_with_an_identity_token() {
    let (registry, script) = (Registry::plain(), Plugin::built("script"));
    registry.push(&script, "team/script:1");
    let front = registry.front(|request, fetch| match request.header("authorization") {
        _ if request.path.starts_with("/token") => Answer::json(200, json!({"access_token": "granted"})),
        Some("Bearer granted") => fetch(&request.path),
        _ => {
            let challenge = format!(r#"Bearer realm="http://{}/token",service="it""#, request.header("host").unwrap());
            Answer::new(401, "").header("www-authenticate", &challenge)
        }
    });
    let address = address_of(&front);
    let asked_with = |config| {
        assert_pulls(&mut logged_in(&address, config), &format!("{address}/team/script:1"), &script);
        front.requests().into_iter().rfind(|request| request.path.starts_with("/token")).unwrap()
    };
    let anonymous = asked_with(json!({}));
    assert_eq!(anonymous.path, "/token?service=it&scope=repository%3Ateam%2Fscript%3Apull");
    assert_eq!(anonymous.header("authorization"), None);
    assert_eq!(asked_with(docker_config(&address, "p")).header("authorization"), Some("Basic cm9ib3Q6cA=="));
    let refreshed = asked_with(json!({"auths": {&address: {"identitytoken": "a&b"}}}));
    assert_mentions(String::from_utf8_lossy(&refreshed.body), &["grant_type=refresh_token", "refresh_token=a%26b"]);
}

#[test]
fn credentials_do_not_follow_a_redirect_to_storage() {
    let (registry, script) = (Registry::with_password(), Plugin::built("script"));
    registry.push(&script, "script:1");
    let bytes = script.bytes.to_vec();
    let storage = Stub::start(move |_| Answer::new(200, bytes.clone()));
    let location = storage.url();
    let front = registry.front(move |request, fetch| match fetch(&request.path) {
        answer if answer.code != 200 || !request.path.contains("/blobs/") => answer,
        _ => Answer::new(307, "").header("location", &location),
    });
    let address = address_of(&front);
    let mut windlass = logged_in(&address, docker_config(&address, registry.password()));
    assert_pulls(&mut windlass, &format!("{address}/script:1"), &script);
    assert_eq!(Vec::from_iter(storage.requests().iter().map(|request| request.header("authorization"))), [None]);
}

#[test]
fn a_private_ca_must_be_named() {
    let (registry, script) = (Registry::with_tls(), Plugin::built("script"));
    let (image, file) = (registry.image("script:1"), script.file().display().to_string());
    let windlass = |config: Value| {
        let mut windlass = registry.command("windlass");
        windlass.env_remove("SSL_CERT_FILE").env("WINDLASS_REGISTRY_CONFIG", temp_file("c.yaml", config.to_string()));
        windlass
    };
    run(windlass(json!({})).args(["push", &file, &image])).fails(&["no TLS connection", "add its CA"]);
    run(windlass(json!({"caBundle": registry.ca()})).args(["push", &file, &image])).succeeds();

    let mut with_no_system_roots = windlass(json!({"caFiles": [temp_file("ca.pem", registry.ca())]}));
    with_no_system_roots.env("SSL_CERT_FILE", temp_file("none.pem", "")).env("SSL_CERT_DIR", temp_dir());
    assert_pulls(&mut with_no_system_roots, &image, &script);
    run(windlass(json!({"cas": []})).args(["pull", &image])).fails(&["unknown field `cas`"]);
}

#[test]
fn both_forms_of_cosign_signature_verify_only_with_their_key_and_for_their_digest() {
    let (registry, script) = (Registry::with_password(), Plugin::built("script"));
    let (key, stranger) = (SigningKey::generate(), SigningKey::generate());
    let inspect = |name: &str, keys: &[&SigningKey]| {
        let mut windlass = registry.command("windlass");
        windlass.args(["inspect", "--plain-http", &registry.image(name)]);
        run(windlass.args(keys.iter().map(|key| format!("--verify-key={}", key.public_file()))))
    };
    for (form, name, suffix) in [(SignatureForm::Bundle, "bundle", ""), (SignatureForm::Tag, "tag", ".sig")] {
        let (tag, digest) = (format!("{name}:1"), registry.push(&script, &format!("{name}:1")));
        inspect(&tag, &[&key]).fails(&["has no signature"]);
        registry.sign(&format!("{name}@{digest}"), &key, form);
        assert_mentions(inspect(&tag, &[&stranger, &key]).succeeds(), &["verified"]);
        inspect(&tag, &[&stranger]).fails(&["no signature of", "verifies with the given keys"]);

        let other = registry.push(script.versioned("other"), &tag);
        let [from, to] = [digest, other].map(|digest| digest.replace(':', "-") + suffix);
        registry.run("oras", &["tag", &registry.image(&format!("{name}:{from}")), &to]).succeeds();
        inspect(&tag, &[&key]).fails(&["verifies with the given keys"]);
    }
}

#[test]
fn a_signature_is_found_on_a_later_page_of_the_referrers_api_whatever_its_artifact_type() {
    let (registry, key) = (Registry::plain(), SigningKey::generate());
    let digest = registry.push("script", "script:1");
    registry.sign(&format!("script@{digest}"), &key, SignatureForm::Bundle);
    let fallback = format!("/v2/script/manifests/{}", digest.replace(':', "-"));
    let front = registry.front(move |request, fetch| match &request.path {
        path if *path == fallback => Answer::new(404, ""),
        path if path.ends_with("?page=2") => {
            let mut index: Value = serde_json::from_slice(&fetch(&fallback).body).unwrap();
            index["manifests"][0]["artifactType"] = json!("application/vnd.oci.empty.v1+json");
            Answer::json(200, index)
        }
        path if path.contains("/referrers/") => {
            let gone = json!({"manifests": [{"digest": format!("sha256:{}", "0".repeat(64))}]});
            Answer::json(200, gone).header("link", &format!("<{path}?page=2>; rel=\"next\""))
        }
        path => fetch(path),
    });
    let image = format!("{}/script:1", address_of(&front));
    registry.run("windlass", &["inspect", &image, "--verify-key", &key.public_file()]).succeeds();
}

#[test]
fn what_a_registry_sends_is_bounded_and_checked() {
    let (registry, key) = (Registry::plain(), SigningKey::generate());
    let digest = registry.push("script", "script:1");
    let front = registry.front(|request, fetch| match request.path.split('/').collect::<Vec<_>>()[2..] {
        ["huge", ..] => Answer::new(200, vec![b' '; 5 << 20]),
        ["busy", ..] | [_, "referrers", _] => Answer::new(503, "request 12345 failed"),
        ["swapped", ..] => Answer::json(200, json!({"schemaVersion": 2})),
        ["index", ..] => Answer::json(200, json!({"schemaVersion": 2, "manifests": []})),
        _ => fetch(&request.path),
    });
    let image = |name: &str| format!("{}/{name}", address_of(&front));
    let inspect = |name: &str| registry.run("windlass", &["inspect", &image(name)]);
    inspect("huge:1").fails(&["the manifest", "larger than the limit"]);
    assert!(!inspect("busy:1").fails(&["unavailable", "503"]).contains("12345 failed"));
    inspect(&format!("swapped@{digest}")).fails(&["does not match its digest"]);
    inspect("index:1").fails(&["an image index"]);
    let verify = ["inspect", &image("script:1"), "--verify-key", &key.public_file()];
    registry.run("windlass", &verify).fails(&["unavailable"]);
    registry.sign(&format!("script@{digest}"), &key, SignatureForm::Tag);
    registry.run("windlass", &verify).succeeds();
}

#[test]
fn progress_is_shown_on_a_terminal_and_nowhere_else() {
    let (registry, file) = (Registry::plain(), Plugin::built("script").file());
    let (image, copy) = (registry.image("script:1"), temp_dir().join("copy.wasm"));
    let on_terminal = |arguments: &[&str]| {
        let mut python = registry.command("python3");
        python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]).arg(windlass_binary()).args(arguments);
        run(python.arg("--plain-http").env("TERM", "xterm").env_remove("NO_COLOR")).succeeds()
    };
    assert_mentions(on_terminal(&["push", file.to_str().unwrap(), &image]), &["Pushing", "iB/", "Pushed script"]);
    let pull = ["pull", &image, "-o", copy.to_str().unwrap()];
    assert_mentions(on_terminal(&pull), &["Pulling", "iB/", "Pulled script"]);
    assert_eq!(registry.run("windlass", &pull).stderr.lines().count(), 1);
}

#[test]
fn a_failed_command_leaves_files_and_registry_as_they_were() {
    let registry = Registry::plain();
    let (file, image) = (temp_file("kept.wasm", "kept").display().to_string(), registry.image("script:1"));
    registry.run("windlass", &["push", &file, &image]).fails(&["kept.wasm"]);
    registry.run("windlass", &["pull", &image, "-o", &file]).fails(&["script:1 was not found"]);
    registry.run("windlass", &["pull", &registry.image("Upper:1"), "-o", &file]).fails(&["not a usable reference"]);
    windlass(&["pull", &image, "-o", &file]).fails(&["--plain-http"]);
    registry.stop();
    registry.run("windlass", &["pull", &image, "-o", &file]).fails(&["unreachable"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "kept");
}
