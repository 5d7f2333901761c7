//! What `windlass install` prints, as the API server takes it.

use windlass_cluster_tests::*;
use windlass_envtest::ServerCertificate;

fn install(plugin: &str, options: &[&str]) -> Output {
    windlass(&[&["install", Plugin::built(plugin).file().to_str().unwrap()], options].concat())
}

fn kinds(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object.text("/kind")).collect()
}

#[test]
fn a_file_with_no_image_gives_a_placeholder_that_applies() {
    let t = Test::shared();
    let output = install("kea-api", &["--namespace", &t.namespace]);
    assert_mentions(&output.stderr, &["placeholder", "--image", "extra rights", "keasubnets"]);
    let text = output.succeeds();
    assert_eq!(text, install("kea-api", &["--namespace", &t.namespace]).succeeds());
    let rbac = ["ClusterRole", "ClusterRoleBinding"];
    let expected = [&["CustomResourceDefinition", "ServiceAccount"], &rbac, &rbac, &[CONTROLLER_PLUGIN][..]].concat();
    assert_eq!(kinds(&parse_yaml(&text)), expected);
    let file = temp_file("install.yaml", text).display().to_string();
    t.kubectl(&["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", &file]).succeeds();
}

#[test]
fn every_option_reaches_the_stored_controller_plugin() {
    let (t, registry, key) = (Test::shared(), Registry::plain(), SigningKey::generate());
    let digest = registry.push("script", "script:1");
    registry.sign(&format!("script@{digest}"), &key, SignatureForm::Bundle);
    let (image, settings) = (registry.image("script:1"), temp_file("settings.yaml", "empty: true"));
    let ca = ServerCertificate::new().unwrap().ca;
    let ca_file = temp_file("ca.pem", &ca);
    let options = [
        ["install", &image],
        ["--namespace", &t.namespace],
        ["--name", "second"],
        ["--settings", settings.to_str().unwrap()],
        ["--namespaces", "b,a"],
        ["--allow-http", "https://*.example.com"],
        ["--http-ca", ca_file.to_str().unwrap()],
        ["--shard", "east"],
        ["--pull-secret", "login"],
        ["--poll-interval", "1m30s"],
        ["--verify-key", &key.public_file()],
    ];
    let stored = t.apply(registry.run("windlass", &options.concat()).documents().pop().unwrap());
    assert_eq!((stored.name(), &stored["metadata"]["labels"]["windlass.dev/shard"]), ("second", &json!("east")));
    let expected = json!({
        "image": image, "plainHTTP": true, "serviceAccountName": "second", "settings": {"empty": true},
        "namespaces": ["a", "b"], "http": {"allow": ["https://*.example.com"], "caBundle": ca}, "pollInterval": "1m30s",
        "imagePullSecrets": [{"name": "login"}], "verify": {"keys": [key.public_pem()]},
    });
    assert_eq!(stored["spec"], expected);
}

#[test]
fn the_crds_alone_need_no_settings() {
    install("terdut-server", &[]).fails(&["operatorNamespace"]);
    let crds = install("terdut-server", &["--crds-only"]).documents();
    assert_eq!(kinds(&crds), ["CustomResourceDefinition"]);
    assert_mentions(&crds[0]["metadata"]["annotations"], &["Prune=false", "kustomize.toolkit.fluxcd.io/prune"]);
}

#[test]
fn a_bad_option_is_named_and_nothing_is_printed() {
    let (settings, key) = (temp_file("settings.yaml", "empty: 3"), temp_file("key.pub", "no key"));
    let private = temp_file("private.pem", ServerCertificate::new().unwrap().key);
    for (option, value, words) in [
        ("--settings", settings.to_str().unwrap(), "empty"),
        ("--verify-key", key.to_str().unwrap(), "not a PEM public key"),
        ("--http-ca", key.to_str().unwrap(), "holds no certificate"),
        ("--http-ca", private.to_str().unwrap(), "holds a private key"),
        ("--namespace", "a\nkind: Secret", "cannot be the name of a namespace"),
        ("--allow-http", "example.com/path", "--allow-http"),
        ("--poll-interval", "2 days", "not a poll interval"),
        ("--image", "not a reference", "--image"),
        ("--name", "default", "belongs to others"),
    ] {
        let output = install("script", &[option, value]);
        assert_eq!(output.stdout, "");
        output.fails(&[words]);
    }
}
