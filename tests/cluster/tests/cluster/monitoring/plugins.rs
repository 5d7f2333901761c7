//! ControllerPlugins that are degraded, or that a replica or every replica does not run.

use super::*;

#[test]
fn a_plugin_is_degraded_while_it_lacks_a_right() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    wait_gauge(&op.host, "windlass_plugin_degraded", &["script"], 0.0);
    let elsewhere = t.new_namespace("elsewhere");
    op.edit("script", json!({"namespaces": [t.namespace, elsewhere.namespace]}));
    wait_gauge(&op.host, "windlass_plugin_degraded", &["script"], 1.0);
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "True", &["Degraded"]);
    op.edit("script", json!({"namespaces": [t.namespace]}));
    wait_gauge(&op.host, "windlass_plugin_degraded", &["script"], 0.0);

    op.edit("script", json!({"verify": {"keys": [SigningKey::generate().public_pem()]}}));
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "True", &["Unverified"]);
    wait_gauge(&op.host, "windlass_plugin_degraded", &["script"], 1.0);
    op.delete(CONTROLLER_PLUGIN, "script");
    wait_gauge(&op.host, "windlass_plugin_degraded", &[], None);
}

#[test]
fn a_standby_shows_which_plugin_it_could_not_run_until_it_leads() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    op.install("script");
    op.registry.stop();
    let standby = op.another_host().args(&["--leader-elect"]).spawn();
    standby.wait_log(&["plugin not warm"]);
    wait_gauge(&standby, "windlass_standby_plugin_ready", &["script"], 0.0);
    op.registry.resume();
    wait_gauge(&standby, "windlass_standby_plugin_ready", &["script"], 1.0);
    op.host.stop();
    wait_gauge(&standby, "windlass_standby_plugin_ready", &[], None);
}

#[test]
fn a_plugin_whose_label_names_no_shard_is_assigned_to_no_host() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    wait_gauge(&op.host, "windlass_plugin_assigned", &["script"], 1.0);
    op.patch(CONTROLLER_PLUGIN, "script", json!({"metadata": {"labels": {"windlass.dev/shard": "blue"}}}));
    wait_gauge(&op.host, "windlass_plugin_assigned", &["script"], 0.0);
    let blue = op.another_host().args(&["--shard", "blue"]).start();
    wait_gauge(&blue, "windlass_plugin_assigned", &["script"], 1.0);
    op.edit("script", json!({"suspend": true}));
    wait_gauge(&op.host, "windlass_plugin_assigned", &[], None);
}
