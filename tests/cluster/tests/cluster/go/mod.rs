//! An unchanged Go operator, `tests/plugins/gizmo`, as a resident plugin.

mod failures;
mod outside;
mod reloads;
mod replicas;
mod running;
mod tools;

use std::sync::LazyLock;

use windlass_cluster_tests::*;

const GIZMO: &str = "test.windlass.dev/v1/Gizmo";

/// As it is built, with its webhooks and its conversion. The first caller has it compiled, which takes minutes on a busy
/// machine, so no other wait includes that.
fn whole() -> Plugin {
    static COMPILED: LazyLock<Plugin> = LazyLock::new(|| {
        let (plugin, t) = (Plugin::built_from_go("gizmo"), Test::shared());
        // What the compiler gets in a Pod of 2Gi, which is less than the chart's default.
        let host = t.host().plugin(without_webhooks(&plugin)).wrapped_in(&["prlimit", "--data=1450000000"]).spawn();
        eventually_within(patience() * 10, "gizmo to be compiled", || {
            !host.is_running() || host.probe("/readyz") == Some(200)
        });
        assert!(host.is_running(), "{}", host.log());
        plugin
    });
    COMPILED.clone()
}

/// It leaves the shared cluster's CRD alone.
fn without_conversion(plugin: &Plugin) -> Plugin {
    plugin.with_manifest(|manifest| *manifest = manifest.with(json!({"crds": null, "conversions": null})))
}

fn without_webhooks(plugin: &Plugin) -> Plugin {
    without_conversion(plugin).with_manifest(|manifest| manifest["resident"]["webhooks"] = json!([]))
}

pub fn plain() -> Plugin {
    static PLAIN: LazyLock<Plugin> = LazyLock::new(|| without_webhooks(&whole()));
    PLAIN.clone()
}

fn hooked() -> Plugin {
    static HOOKED: LazyLock<Plugin> = LazyLock::new(|| without_conversion(&whole()));
    HOOKED.clone()
}

fn gizmo(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.windlass.dev/v1", "kind": "Gizmo", "metadata": {"name": name}, "spec": spec})
}

/// Applies the Gizmo, and returns its status once a pass has ended on it.
#[track_caller]
fn served(t: &Api, name: &str, spec: Value) -> Value {
    let generation = t.apply(gizmo(name, spec))["metadata"]["generation"].take();
    t.wait_field(GIZMO, name, "/status/observedGeneration", generation)["status"].take()
}

/// Has the controller make one of its experiments.
#[track_caller]
fn result_of(t: &Api, what: &str, with: &str) -> String {
    served(t, "probe", json!({"do": what, "with": with})).text("/result").into()
}

fn settings_file(settings: Value) -> String {
    temp_file("settings.yaml", settings.to_string()).display().to_string()
}

/// The API server takes a moment to call a new webhook.
#[track_caller]
fn wait_refusal(t: &Api, object: &Value, words: &str) -> String {
    eventually(&format!("a refusal that says {words:?}"), || {
        match t.request("POST", &(t.path(GIZMO, "") + "?dryRun=All"), Some(("application/json", object))) {
            Err(refusal) if refusal.message.contains(words) => Ok(refusal.message),
            other => Err(format!("{other:?}")),
        }
    })
}
