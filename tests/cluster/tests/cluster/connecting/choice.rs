//! Which cluster and which user.

use std::sync::{Arc, Mutex};

use super::*;
use crate::stated::plain;

#[test]
fn a_kubeconfig_that_does_not_load_is_an_error_in_a_pod_too() {
    let t = Test::shared();
    let pods_own = Stub::start(|_| Answer::new(500, ""));
    let good = kubeconfig(&t, json!({}), json!({}));
    let mistyped = saved(&good.with(json!({"current-context": "stagign"})));
    let broken = temp_file("kubeconfig", "users:\n- user:\n    token: hunter2\n  name: [\n");
    let home = temp_dir();
    fs::create_dir(home.join(".kube")).unwrap();
    fs::copy(&mistyped, home.join(".kube/config")).unwrap();
    let cases = [
        (list_of(&[&mistyped]), "stagign"),
        (list_of(&[&broken, &saved(&good)]), "cannot read the kubeconfig"),
        (list_of(&[&temp_file("kubeconfig", "")]), "get-contexts"),
        (list_of(&[&home.join("absent")]), "no file of KUBECONFIG"),
        (String::new(), "stagign"),
    ];
    let commands = [&["status"][..], &["serve", "--namespace", "default"], &["why", "Script/p"]];
    for (files, expected) in cases {
        for arguments in commands {
            let mut windlass = command("windlass");
            windlass.args(arguments).env("KUBECONFIG", &files).env("HOME", &home);
            windlass.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
            windlass.env("KUBERNETES_SERVICE_PORT", pods_own.port().to_string());
            let said = run(&mut windlass).fails(&[expected]);
            assert!(!said.contains("hunter2") && !said.contains("Pod"), "{said}");
        }
    }
    assert!(pods_own.requests().is_empty());
}

#[test]
fn a_kubeconfigs_impersonation_is_not_added_to_another_identity() {
    let t = Test::shared();
    t.create(script("p", [plain("a")]));
    let proxy = t.proxy();
    let sent = Arc::<Mutex<Vec<Vec<String>>>>::default();
    let record = sent.clone();
    let note = move |request: &ApiRequest| {
        let impersonating = request.http.headers.iter().filter(|(name, _)| name.starts_with("impersonate-"));
        let mut headers: Vec<_> = impersonating.map(|(name, value)| format!("{name}: {value}")).collect();
        headers.sort();
        record.lock().unwrap().push(headers);
        false
    };
    proxy.add(on("*", "*").matching(note), Fault::Record);
    let sudo = json!({"as": "me", "as-uid": "7", "as-groups": ["system:masters"], "as-user-extra": {"k": ["v"]}});
    let file = saved(&kubeconfig(&t, json!({"server": proxy.url()}), sudo));
    let plugin = repo("target/plugins/script.wasm");
    let mut why = command("windlass");
    why.args(["why", "Script/p", "--as", "nobody", "--plugin"]).arg(plugin).env("KUBECONFIG", file);
    let output = run(&mut why);
    assert_mentions(output.stdout + &output.stderr, &["\"nobody\" cannot"]);

    let mut sent = sent.lock().unwrap().clone();
    sent.sort();
    sent.dedup();
    let own =
        ["impersonate-extra-k: v", "impersonate-group: system:masters", "impersonate-uid: 7", "impersonate-user: me"];
    assert_eq!(sent, [&own[..], &["impersonate-user: nobody"]]);
}
