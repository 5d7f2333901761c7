//! From the objects of `config/` to a manifest.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{Config, Notes, render};

fn convert(config: &Config) -> (Value, Notes) {
    let (manifest, notes) = config.manifest("shop", "shop/cmd").unwrap();
    (json!(manifest), notes)
}

fn rendered() -> (Value, Notes) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/build/go/config/tests.yaml");
    convert(&Config { objects: render::objects(&[file]).unwrap(), is_rendered: true })
}

#[test]
fn the_process_has_what_the_container_has_but_no_certificate_and_no_secret() {
    let (manifest, _) = rendered();
    let token = json!({"secret": "login", "key": "token"});
    let expected = json!({
        "namespace": "shop",
        "args": ["run", "--database-cert-path=/db", "--leader-elect"],
        "envFrom": [{"secret": "extra", "optional": true}],
        "env": {"EMPTY": "", "SHOP_size": "3", "SIZE": "3", "TOKEN": token, "HOME_NAMESPACE": {"field": "metadata.namespace"}},
        "files": {"/db": {"secret": "login"}, "/token": token, "/size": "3", "/etc/shop/size": "3", "/etc/shop/a/b": token},
    });
    assert_eq!(manifest["resident"]["process"], expected);
    assert!(!manifest.to_string().contains("hunter2"));
}

#[test]
fn rights_webhooks_and_crds_are_the_managers() {
    let (manifest, _) = rendered();
    let resident = &manifest["resident"];
    assert_eq!(resident["rules"], json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]));
    assert_eq!(
        resident["ownRules"],
        json!([
            {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]},
            {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["update"]},
        ])
    );
    let webhooks = json!([
        {"name": "cart", "type": "mutate", "path": "/a", "entry": {"reinvocationPolicy": "IfNeeded"}},
        {"name": "cart-b-io", "type": "mutate", "path": "/", "entry": {}},
    ]);
    assert_eq!(resident["webhooks"], webhooks);
    assert_eq!(manifest["conversions"], json!(["carts.example.com"]));
    let crd = &manifest["crds"][0];
    assert_eq!((&crd["metadata"]["annotations"], &crd["spec"]), (&json!({"kept": "yes"}), &json!({})));
}

#[test]
fn what_is_left_out_is_noted() {
    let (_, notes) = rendered();
    let expected = [
        "the place of Deployment operator",
        "Secret extra does not override",
        "POD_IP",
        "/data",
        "needs the Secret login",
        "ClusterRole view is not in config/",
        "namespace kube-system",
        "is aggregated",
        "/logs",
        "cached.a.io",
        ": Deployment cache",
    ];
    assert_eq!(notes.len(), expected.len(), "{notes:#?}");
    assert!(notes.iter().zip(expected).all(|(note, words)| note.contains(words)), "{notes:#?}");
}

#[test]
fn without_kustomize_the_generated_files_are_taken_as_they_are() {
    let dir = tempfile::tempdir().unwrap();
    let plain =
        || convert(&Config { objects: render::objects(&render::plain_files(dir.path())).unwrap(), is_rendered: false });
    assert!(plain().1.iter().any(|note| note.contains("no rights")));

    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    let pod = json!({"spec": {"containers": [{"name": "manager", "args": ["-v"]}]}});
    let role = json!({"apiVersion": "v1", "kind": "ClusterRole", "rules": rules});
    let manager = json!({"apiVersion": "v1", "kind": "Deployment", "metadata": {"namespace": "system"}, "spec": {"template": pod}});
    for (folder, file, object) in [("rbac", "role.yaml", role), ("manager", "manager.yaml", manager)] {
        fs::create_dir(dir.path().join(folder)).unwrap();
        fs::write(dir.path().join(folder).join(file), object.to_string()).unwrap();
    }
    let (manifest, notes) = plain();
    assert_eq!(manifest["resident"], json!({"process": {"namespace": "shop-system", "args": ["-v"]}, "rules": rules}));
    assert!(notes.is_empty(), "{notes:?}");
}
