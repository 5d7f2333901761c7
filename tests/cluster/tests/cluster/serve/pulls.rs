//! How the host gets a plugin's bytes, and what it does when it cannot.

use std::fs;

use super::*;

const WASM: &str = "application/wasm";

/// A host with `script`, which the test breaks, and `probe`, which must not notice.
struct Pair {
    t: Test,
    op: Operator,
    good: String,
    bystander: Value,
}

/// The digest, and each condition with its status and since when.
fn standing(plugin: &Value) -> Value {
    let conditions =
        plugin.items("/status/conditions").iter().map(|it| it.with(json!({"reason": null, "message": null})));
    json!([plugin["status"]["activeDigest"], Vec::from_iter(conditions)])
}

impl Pair {
    fn start() -> Self {
        let t = Test::shared();
        let op = t.operator_with(|host| host.registry_config(json!({"timeout": "5s"})));
        let good = op.install("script");
        op.install("probe");
        let bystander = standing(&op.plugin("probe"));
        Self { t, op, good, bystander }
    }

    #[track_caller]
    fn assert_both_work(&self, value: &str) {
        assert_served(&self.t, one_child("of-script", value));
        assert_served(&self.t, probe_with_child("of-probe", value));
        assert_eq!(self.op.plugin("script")["status"]["activeDigest"], self.good);
        assert_eq!(standing(&self.op.plugin("probe")), self.bystander);
        assert_deleted_nothing(&self.op.host);
    }

    /// The edit must be named in the status and change nothing else.
    #[track_caller]
    fn assert_refuses(&self, spec: Value, words: &[&str]) {
        let generation = self.op.edit("script", spec)["metadata"]["generation"].to_string();
        self.op.wait_behind("script", words);
        self.op.wait_condition(CONTROLLER_PLUGIN, "script", "Ready", "True");
        self.assert_both_work(&generation);
    }

    #[track_caller]
    fn assert_refuses_image(&self, name: &str, words: &[&str]) {
        self.assert_refuses(json!({"image": self.op.registry.image(name)}), words);
        wait_stalled(&self.op, "script", &self.good, words);
    }
}

/// Pushes a new version whose stored layer is then changed.
fn push_damaged(registry: &Registry, tag: &str, damage: impl FnOnce(&mut Vec<u8>)) {
    let plugin = Plugin::built("script").versioned(tag);
    let digest = registry.push(&plugin, &format!("script:{tag}"));
    let mut bytes = plugin.bytes.to_vec();
    damage(&mut bytes);
    fs::write(registry.blob_file(registry.manifest(&digest).text("/layers/0/digest")), bytes).unwrap();
}

fn push_for_another_interface(registry: &Registry, name: &str) {
    let (mut bytes, interface) = (Plugin::built("script").bytes.to_vec(), b"windlass:controller/reconciler@1");
    while let Some(start) = bytes.windows(interface.len()).position(|window| window == interface) {
        bytes[start + interface.len() - 1] = b'9';
    }
    registry.push_with_oras(&bytes, WASM, name, &[]);
}

#[test]
fn a_bad_artifact_or_bad_settings_are_named_and_change_nothing() {
    let pair = Pair::start();
    let registry = &pair.op.registry;
    pair.assert_refuses_image("script:missing", &["ImageNotFound", "script:missing"]);
    pair.op.wait_event("script", &["Warning", "script:missing"]);

    let config = format!("{}:application/vnd.oci.image.config.v1+json", temp_file("config", "{}").display());
    registry.push_with_oras(b"files", "application/vnd.oci.image.layer.v1.tar+gzip", "nginx:1", &["--config", &config]);
    pair.assert_refuses_image("nginx:1", &["NotAPlugin", "a container image"]);

    push_damaged(registry, "short", |bytes| bytes.truncate(1000));
    pair.assert_refuses_image("script:short", &["ImageCorrupt", "truncated"]);
    push_damaged(registry, "long", |bytes| bytes.extend([0; 1000]));
    pair.assert_refuses_image("script:long", &["ImageCorrupt"]);
    push_damaged(registry, "altered", |bytes| bytes[1000] ^= 1);
    pair.assert_refuses_image("script:altered", &["ImageCorrupt"]);

    let mut huge = registry.manifest(&pair.good);
    huge["layers"][0]["size"] = json!(1_u64 << 32);
    let huge = temp_file("manifest.json", huge.to_string());
    registry.run("oras", &["manifest", "push", &registry.image("script:huge"), huge.to_str().unwrap()]).succeeds();
    pair.assert_refuses_image("script:huge", &["ImageTooLarge", "limit"]);

    let image = registry.image("script:latest");
    pair.assert_refuses(json!({"image": image, "settings": {"empty": "yes"}}), &["settings", "empty"]);
    wait_stalled(&pair.op, "script", &pair.good, &["settings"]);
    pair.op.edit("script", json!({"settings": null}));
    pair.op.wait_running("script", &pair.good);
}

#[test]
fn a_registry_that_is_down_hangs_or_refuses_is_named_and_waited_for() {
    let pair = Pair::start();
    let (op, other) = (&pair.op, Registry::with_password());
    let digest = other.push(Plugin::built("script").versioned("2"), "script:1");
    other.push(Plugin::built("script").versioned("2"), "script:2");
    let image = other.image("script:1");
    pair.assert_refuses(json!({"image": image, "imagePullSecrets": [{"name": "absent"}]}), &["absent"]);
    op.create(pull_secret("wrong", &other.address(), "hunter2"));
    pair.assert_refuses(json!({"imagePullSecrets": [{"name": "wrong"}]}), &["AccessDenied", "pull Secret"]);

    op.create(other.pull_secret("right"));
    other.stop();
    pair.assert_refuses(json!({"imagePullSecrets": [{"name": "wrong"}, {"name": "right"}]}), &["RegistryUnreachable"]);
    op.host.settle();
    op.host.assert_quiet(secs(4));
    // No retry must get through while the registry answers.
    op.edit("script", json!({"image": other.image("script:absent")}));
    op.wait_behind("script", &["RegistryUnreachable"]);
    other.resume();
    other.hang();
    pair.assert_refuses(json!({"image": other.image("script:2")}), &["RegistryTimeout"]);

    other.resume();
    op.wait_running("script", &digest);
    let said = format!("{}{:?}", op.host.log(), op.events("script"));
    assert!(!said.contains("hunter2") && !said.contains(other.password()));
}

#[test]
fn a_broken_plugin_stays_on_its_last_good_digest_across_restarts() {
    let pair = Pair::start();
    let (op, registry) = (&pair.op, &pair.op.registry);
    registry.push_with_oras(&Plugin::built("script").bytes[..50_000], WASM, "script:cut", &[]);
    push_for_another_interface(registry, "other:9");
    for (name, words) in [("script:missing", "not found"), ("script:cut", "cut short"), ("other:9", "reconciler@9")] {
        pair.assert_refuses_image(name, &[words]);
        op.host.restart();
        pair.assert_both_work(name);
        wait_stalled(op, "script", &pair.good, &[words]);
    }
    registry.stop();
    op.host.restart();
    assert_served(&pair.t, one_child("of-script", "offline"));
    assert_served(&pair.t, probe_with_child("of-probe", "offline"));
    assert_eq!(op.plugin("script")["status"]["activeDigest"], pair.good);
}

#[test]
fn with_a_corrupt_cache_and_no_registry_a_plugin_pauses_and_prunes_nothing() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    assert_served(&t, one_child("web", "1"));
    op.host.stop();
    op.registry.stop();
    let cached = op.cache.join("artifacts").join(digest.trim_start_matches("sha256:")).join("plugin.wasm");
    assert!(cached.is_file());
    fs::write(&cached, emptied_script().bytes).unwrap();

    op.host.restart();
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "False", &[]);
    op.wait_behind("script", &["unreachable"]);
    assert_eq!(op.plugin("script")["status"]["activeDigest"], digest);
    op.registry.resume();
    op.wait_running("script", &digest);
    assert_served(&t, one_child("web", "2"));
    assert!(fs::read(cached).unwrap() == *Plugin::built("script").bytes);
    assert_deleted_nothing(&op.host);
}

#[test]
fn the_cache_is_bounded_and_keeps_what_runs() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--cache-size", "1Ki"]));
    let pinned = op.install("probe");
    op.install("script");
    for version in ["2", "3", "4", "5"] {
        op.wait_running("script", &op.upgrade(&Plugin::built("script").versioned(version)));
    }
    // Both running revisions, the one that an undo goes back to, and the one that it went back to during the last pull.
    assert_eq!(fs::read_dir(op.cache.join("artifacts")).unwrap().count(), 4);
    op.registry.stop();
    op.host.restart();
    assert_served(&t, probe_with_child("of-probe", "offline"));
    assert_served(&t, one_child("of-script", "offline"));
    assert_eq!(op.plugin("probe")["status"]["activeDigest"], pinned);
}

#[test]
fn only_a_revision_signed_with_a_listed_key_runs_whoever_pushed_it() {
    let mut pair = Pair::start();
    let (key, stranger) = (SigningKey::generate(), SigningKey::generate());
    pair.assert_refuses(json!({"verify": {"keys": ["no key"]}}), &["InvalidKey"]);
    // Being cached, and running, vouches for nothing.
    pair.assert_refuses(json!({"verify": {"keys": [key.public_pem()]}}), &["SignatureMissing"]);
    let unverified = ["Unverified", "spec.verify", "spec.suspend"];
    pair.op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "True", &unverified);
    let status = pair.t.windlass(&["status", "script", "--operator-namespace", &pair.op.namespace]);
    assert_mentions(status.succeeds(), &unverified);

    let by_oras = |plugin: Plugin| pair.op.registry.push_with_oras(&plugin.bytes, WASM, "script:oras", &[]);
    let pushed = [
        (by_oras(Plugin::built("script").versioned("2")), SignatureForm::Tag),
        (pair.op.registry.push(Plugin::built("script").versioned("3"), "script:3"), SignatureForm::Bundle),
    ];
    for (digest, form) in pushed {
        let name = format!("script@{digest}");
        pair.op.registry.sign(&name, &stranger, form);
        pair.assert_refuses_image(&name, &["SignatureInvalid"]);
        pair.op.registry.sign(&name, &key, form);
        let running = pair.op.wait_running("script", &digest);
        assert_ne!(running.condition("Ready").unwrap()["reason"], "Unverified");
        pair.good = digest;
    }
    pair.op.registry.stop();
    pair.op.host.restart();
    assert_served(&pair.t, one_child("of-script", "offline"));
}

#[test]
fn credentials_are_per_plugin_and_follow_a_rotation() {
    let t = Test::shared();
    let (op, registry, script) = (t.operator(), Registry::with_password(), Plugin::built("script"));
    let (public, private) = (Plugin::built("probe"), registry.push(&script, "private:1"));
    let open = op.registry.push(&public, "public:1");
    let open_address = op.registry.address();
    // One address with a public and a private repository, which answers a wrong password with 403.
    let front = registry.front(move |request, fetch| match fetch(&request.path) {
        _ if request.path.starts_with("/v2/public/") => {
            Answer::new(307, "").header("location", &format!("http://{open_address}{}", request.path))
        }
        answer if answer.code == 401 && request.header("authorization").is_some() => Answer::new(403, ""),
        answer => answer,
    });
    let address = format!("127.0.0.1:{}", front.port());
    op.apply_all(op.manifests(&public, &format!("{address}/public:1"), &[]));
    op.wait_running("probe", &open);

    op.apply(pull_secret("login", &address, registry.password()));
    let image = format!("{address}/private:1");
    op.apply_all(op.manifests(&script, &image, &["--pull-secret", "login", "--poll-interval", "1s"]));
    op.wait_running("script", &private);

    registry.rotate_password();
    let next = registry.push(script.versioned("2"), "private:1");
    op.wait_behind("script", &["AccessDenied"]);
    op.apply(pull_secret("login", &address, registry.password()));
    op.wait_running("script", &next);

    let elsewhere = t.new_namespace("third");
    let third = ["--name", "third", "--namespaces", &elsewhere.namespace];
    op.apply_all(op.manifests(&script, &format!("{address}/private@{next}"), &third));
    op.wait_behind("third", &["AccessDenied", "no credentials"]);

    let manifest = fs::read(registry.blob_file(&next)).unwrap();
    let copycat = Stub::start(move |request| match request.path.contains("/manifests/") {
        true => Answer::new(200, manifest.clone()),
        false => Answer::new(404, ""),
    });
    op.edit("third", json!({"image": format!("127.0.0.1:{}/private:1", copycat.port())}));
    assert_eq!(op.wait_behind("third", &["the layer", "not found"])["status"]["activeDigest"], Value::Null);
}

#[test]
fn a_mirror_has_its_own_ca_and_credentials_and_the_origin_gets_no_request() {
    let (t, origin, mirror) = (Test::shared(), Registry::with_password(), Registry::with_tls());
    let mirrors = json!([{"from": origin.image("team"), "to": mirror.image("copies/team")}]);
    let op = t.operator_with(|host| host.registry_config(json!({"mirrors": mirrors, "caBundle": mirror.ca()})));
    let digest = mirror.push("script", "copies/team/script:1");
    op.apply_all([origin.pull_secret("origin"), mirror.pull_secret("mirror")]);
    op.apply_all(op.manifests("script", &origin.image("team/script:1"), &["--pull-secret", "origin"]));
    op.wait_behind("script", &["no credentials", &mirror.address()]);

    op.edit("script", json!({"imagePullSecrets": [{"name": "origin"}, {"name": "mirror"}]}));
    let status = &op.wait_running("script", &digest)["status"];
    assert_eq!(status["active"]["reference"], mirror.image(&format!("copies/team/script@{digest}")));
    assert_served(&t, one_child("web", "1"));
    assert_eq!(origin.requests(), [""; 0]);
}

#[test]
fn nothing_in_a_parent_chooses_code() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    op.registry.push(emptied_script(), "other:1");
    let image = op.registry.image("other:1");
    let before = eventually("the push to be logged", || {
        Some(op.registry.requests()).filter(|log| log.last().is_some_and(|line| line.contains("other/manifests/1")))
    });
    let user = t.guest();
    t.grant(&user.name, &[rule("test.windlass.dev", "scripts", "create patch get")]);
    let author = t.as_user(&user);

    let keys = ["image", "plugin", "module", "digest", "revision", "settings", "approve", "mark"];
    let annotations = Value::from_iter(keys.map(|key| (format!("windlass.dev/{key}"), image.as_str())));
    let metadata = json!({"annotations": annotations, "labels": {"windlass.dev/plugin": "other"}});
    author.create(one_child("web", &image).with(json!({"metadata": metadata, "spec": {"image": image}})));
    t.wait_field("ConfigMap", "web", "/data/value", image.as_str());
    let edit = json!({"spec": {"image": image}});
    assert_eq!(op.as_user(&user).try_patch(CONTROLLER_PLUGIN, "script", &edit).unwrap_err().code, 403);
    op.host.settle();
    assert_eq!(op.registry.requests(), before);
    op.wait_running("script", &digest);
}
