//! The options of `windlass install` for limits, the selector, the rollout and the signers.

use super::*;

/// No host runs, so the spec is all that changes.
fn install(t: &Test, options: &[&str]) -> Output {
    let file = Plugin::built("script").file();
    let fixed = ["install", file.to_str().unwrap(), "--image=r.invalid/script:1", "--skip-crds", "-n", &t.namespace];
    t.windlass(&[&fixed, options].concat())
}

fn apply(t: &Test, options: &[&str]) -> Value {
    install(t, &[options, &["--apply"]].concat()).succeeds();
    t.get(CONTROLLER_PLUGIN, "script")["spec"].clone()
}

#[test]
fn each_option_sets_its_field_and_keeps_all_others() {
    let t = Test::shared();
    let bare = apply(&t, &[]);
    assert_eq!(bare, json!({"image": "r.invalid/script:1", "serviceAccountName": "script"}));
    let options = [
        "--limit=memory=256Mi",
        "--limit=workers=4",
        "--limit=logSize=4096",
        "--selector=tier=web,env notin (test,dev)",
        "--max-deletions=2",
        "--max-updates=50",
        "--rollout-strategy=waves",
        "--waves=2,10%",
        "--canary=canary",
        "--progress-deadline=1m30s",
    ];
    let not_in = json!([{"key": "env", "operator": "NotIn", "values": ["test", "dev"]}]);
    let mut expected = bare.with(json!({
        "limits": {"memory": "256Mi", "workers": 4, "logSize": "4096"},
        "selector": {"matchLabels": {"tier": "web"}, "matchExpressions": not_in},
        "rollout": {
            "maxDeletions": 2, "maxUpdates": 50, "strategy": "Waves", "waves": [2, "10%"], "progressDeadline": "1m30s",
            "canary": {"matchExpressions": [{"key": "canary", "operator": "Exists"}]},
        },
    }));
    assert_eq!(install(&t, &options).documents().pop().unwrap()["spec"], expected);
    assert_eq!(apply(&t, &options), expected);

    let by_hand = json!({"rollout": {"paused": true, "undo": "r1", "approve": "r2"}});
    t.patch(CONTROLLER_PLUGIN, "script", json!({"spec": by_hand}));
    expected = expected.with(by_hand);
    assert_eq!(apply(&t, &[]), expected);

    let changed =
        apply(&t, &["--limit=workers=8", "-l", "team=a", "--max-deletions=0", "--rollout-strategy=all-at-once"]);
    expected =
        expected.with(json!({"limits": {"workers": 8}, "rollout": {"maxDeletions": 0, "strategy": "AllAtOnce"}}));
    expected["selector"] = json!({"matchLabels": {"team": "a"}});
    assert_eq!(changed, expected);
    assert_mentions(install(&t, &["--apply", "--waves=3"]).stderr, &["no effect"]);
    assert_eq!(apply(&t, &["--reset"]), bare);
}

#[test]
fn keys_and_identities_with_their_root_are_each_kept_until_an_option_names_them() {
    let (t, key, sigstore) = (Test::shared(), SigningKey::generate(), Sigstore::start());
    let issuer = "--certificate-oidc-issuer=https://login.example.com";
    let only = |subject| json!([{"issuer": "https://login.example.com", "subject": subject}]);
    apply(&t, &["--certificate-identity=ann", issuer, "--trusted-root", &sigstore.trusted_root_file()]);
    let root = sigstore.trusted_root.to_string();
    let expected = json!({"keys": [key.public_pem()], "identities": only("ann"), "trustedRoot": root});
    assert_eq!(apply(&t, &["--verify-key", &key.public_file()])["verify"], expected);

    let output = install(&t, &["--apply", "--certificate-identity=bob", issuer]);
    assert_mentions(&output.stderr, &["keys are still trusted"]);
    output.succeeds();
    assert_eq!(apply(&t, &[])["verify"], expected.with(json!({"identities": only("bob"), "trustedRoot": null})));
}

#[test]
fn a_bad_value_is_named_and_nothing_is_printed_or_changed() {
    let t = Test::shared();
    apply(&t, &["--canary=tier=dev"]);
    let before = t.get(CONTROLLER_PLUGIN, "script");
    let too_many_waves = format!("--waves={}", ["1"; 101].join(","));
    for (option, words) in [
        ("--canary=", "empty selector"),
        ("--canary=a in b", "not a label requirement"),
        ("--selector= ", "empty selector"),
        ("--waves=1,0", "not the size of a wave"),
        ("--waves=101%", "not the size of a wave"),
        (&too_many_waves, "spec.rollout.waves"),
        ("--max-deletions=-1", "--max-deletions"),
        ("--rollout-strategy=slowly", "all-at-once"),
        ("--progress-deadline=0s", "no time"),
        ("--progress-deadline=soon", "like 10m"),
        ("--progress-deadline=2days", "spec.rollout.progressDeadline"),
        ("--limit=speed=1", "no limit called"),
        ("--limit=memory=lots", "128Mi"),
        ("--limit=workers=2000", "1024"),
        ("--limit=reads=3000000000", "too large"),
    ] {
        for options in [&[option][..], &[option, "--apply"]] {
            let output = install(&t, options);
            assert_eq!(output.stdout, "");
            output.fails(&[words]);
        }
    }
    assert_eq!(t.get(CONTROLLER_PLUGIN, "script"), before);
}
