//! Which revision's hooks answer during a staged rollout.

use super::*;

const PLUGIN: &str = "passthrough-model";

fn model(name: &str) -> Value {
    let spec = json!({
        "provider": {"hostname": "provider.example", "schemaVersion": "api/v1", "credentialSecretName": "upstream"},
        "models": {"catchAll": true},
        "access": {"groups": ["llm"]},
    });
    json!({"apiVersion": "llm.nebari.dev/v1alpha1", "kind": "PassthroughModel", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn hooks_follow_the_new_revision_from_its_first_wave_and_come_back_with_an_undo() {
    let t = Test::shared();
    let (elsewhere, proxy) = (t.new_namespace("elsewhere"), t.proxy());
    t.patch("Namespace", &t.namespace, json!({"metadata": {"labels": {"nebari.dev/managed": "true"}}}));
    let op = t.operator_with(|host| host.through(&proxy));
    let settings = repo("plugins/passthrough-model/settings.yaml");
    let namespaces = format!("{},{}", t.namespace, elsewhere.namespace);
    op.install_with(PLUGIN, &["--settings", settings.to_str().unwrap(), "--namespaces", &namespaces]);
    for name in ["a", "b"] {
        wait_admitted(&t, &model(name));
        t.wait_field("PassthroughModel", name, "/status/phase", "Ready");
    }

    // The first parent cannot be changed, so the first wave lasts.
    let refusing = proxy.add(on("write", "aigatewayroutes"), Fault::Status(500));
    op.edit(PLUGIN, json!({"settings": {"externalGatewayName": "other", "operatorNamespace": t.namespace}}));
    refusing.wait_hit();
    wait_refused(&elsewhere, &model("c"), &["the operator's namespace"]);
    let rollout = op.wait_behind(PLUGIN, &["RollingOut"])["status"]["rollout"].take();
    assert_eq!([&rollout["updated"], &rollout["parents"]], [1, 2]);

    op.edit(PLUGIN, json!({"rollout": {"undo": rollout["target"]["record"]["revision"]}}));
    op.wait_behind(PLUGIN, &["Undone"]);
    wait_admitted(&elsewhere, &model("c"));
}
