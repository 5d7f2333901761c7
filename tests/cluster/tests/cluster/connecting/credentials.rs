//! Credentials that are revoked or rotated while the host runs.

use windlass_envtest::{ControlPlane, Options};

use super::*;
use crate::stated::*;

#[test]
fn a_rejected_token_is_renewed_by_its_plugin_or_from_its_file() {
    let t = Test::shared();
    let proxy = t.proxy();
    for from_plugin in [true, false] {
        let first = t.administrator();
        let login = Login::new(&first.token);
        let user = if from_plugin { json!({"exec": login.exec()}) } else { json!({"tokenFile": login.token_file()}) };
        let file = saved(&kubeconfig(&t, json!({"server": proxy.url()}), user.with(json!({"token": ""}))));
        let host = t.host().plugin("script").args(&[Path::new("--kubeconfig"), &file]).start();

        replace_file(&login.token_file(), t.administrator().token);
        let is_revoked = move |request: &ApiRequest| {
            request.http.header("authorization").is_some_and(|header| header.ends_with(&first.token))
        };
        proxy.add(on("*", "*").matching(is_revoked), Fault::Status(401));
        let name = format!("renewed-{from_plugin}");
        t.plan(&name, &[plain(&name)], &format!("{name}=created"));
        assert_eq!(host.logged(&["pass failed"]), [""; 0]);
        assert_eq!(login.runs(), if from_plugin { 2 } else { 0 });
    }
}

#[test]
fn rotated_certificate_files_are_taken_up_and_may_be_of_version_1() {
    let api_server_flags = vec![format!("--client-ca-file={}", certificate("ca.crt").display())];
    let t = Test::on_plane(ControlPlane::start(Options { api_server_flags, ..Options::default() }).unwrap(), "default");
    t.install_crds(Plugin::built("script").manifest().items("/crds"));
    let folder = temp_dir();
    let issue = |name: &str| {
        for part in ["crt", "key"] {
            replace_file(&folder.join(part), fs::read(certificate(&format!("{name}.{part}"))).unwrap());
        }
    };
    issue("guest");
    let user = json!({"token": null, "client-certificate": folder.join("crt"), "client-key": folder.join("key")});
    let mut windlass = command("windlass");
    windlass.arg("run").arg(repo("target/plugins/script.wasm"));
    let host = Process::spawn(windlass.env("KUBECONFIG", saved(&kubeconfig(&t, json!({}), user))));
    host.wait_log(&["guest", "cannot list"]);

    issue("admin-v1");
    t.create(script("p", [plain("a")]));
    t.wait_for("ConfigMap", "a");
}
