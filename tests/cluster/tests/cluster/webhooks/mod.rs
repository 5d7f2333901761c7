//! Admission and conversion webhooks, called by a real API server.

mod admission;
mod availability;
mod gauges;
mod local;
mod lockout;
mod rollout;
mod versions;
mod waves;

use windlass_cluster_tests::*;

const CRD: &str = "CustomResourceDefinition";
const VALIDATING: &str = "ValidatingWebhookConfiguration";
const MUTATING: &str = "MutatingWebhookConfiguration";
const WIDGETS: &str = "widgets.test.windlass.dev";
const GADGETS: &str = "gadgets.test.windlass.dev";
const CONVERSION_BUNDLE: &str = "/spec/conversion/webhook/clientConfig/caBundle";

/// A control plane that has no CRD of any plugin.
fn bare_cluster() -> Test {
    Test::private_with(&Vec::from_iter(all_crds().into_iter().filter(|crd| crd["spec"]["group"] == "windlass.dev")))
}

fn object(kind: &str, version: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("test.windlass.dev/{version}"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn widget(version: &str, name: &str, spec: Value) -> Value {
    object("Widget", version, name, spec)
}

fn at(version: &str, kind: &str) -> String {
    format!("test.windlass.dev/{version}/{kind}")
}

/// A ConfigMap that tells the hook `guard` what to do.
fn asking(action: &str) -> Value {
    config_map(action, json!({"do": action}))
}

/// The plugin `hooks` with no CRD, so that it touches nothing outside the namespaces that it covers.
pub fn guard() -> Plugin {
    Plugin::built("hooks")
        .with_manifest(|manifest| *manifest = manifest.with(json!({"crds": null, "conversions": null})))
}

/// The plugin as it would be if its CRD had only this version.
fn with_only(plugin: &str, version: &str) -> Plugin {
    Plugin::built(plugin).with_manifest(|manifest| {
        let spec = &mut manifest["crds"][0]["spec"];
        let kept = spec.items("/versions").iter().find(|it| it["name"] == version).unwrap();
        spec["versions"] = json!([kept.with(json!({"storage": true}))]);
        *manifest = manifest.with(json!({"conversions": null, "version": version}));
    })
}

fn configuration_name(op: &Operator, plugin: &str) -> String {
    format!("{plugin}.{}.windlass.dev", op.namespace)
}

/// Pushes the plugin and runs `windlass install` with these options. Returns its digest too.
fn run_install(op: &Operator, plugin: impl Into<Plugin>, options: &[&str]) -> (String, Output) {
    let plugin = plugin.into();
    let tag = format!("{}:{}", plugin.name, plugin.manifest().text("/version"));
    let digest = op.registry.push(&plugin, &tag);
    let (file, image, url) = (plugin.file(), op.registry.image(&tag), op.webhook_url());
    let arguments = ["install", file.to_str().unwrap(), "--image", &image, "--plain-http", "--webhook-url", &url];
    (digest, op.windlass(&[&arguments[..], &["--namespace", &op.namespace], options].concat()))
}

/// Runs `windlass install --apply`, and returns the digest without waiting for it to run.
#[track_caller]
fn apply(op: &Operator, plugin: impl Into<Plugin>, options: &[&str]) -> String {
    let (digest, output) = run_install(op, plugin, &[&["--apply"], options].concat());
    output.succeeds();
    digest
}

/// Applies all that `windlass install` prints at once, as a GitOps tool does.
#[track_caller]
fn sync(op: &Operator, plugin: impl Into<Plugin>, options: &[&str]) -> String {
    let (digest, output) = run_install(op, plugin, options);
    let file = temp_file("install.yaml", output.succeeds());
    op.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", file.to_str().unwrap()]).succeeds();
    digest
}

#[track_caller]
fn install(op: &Operator, plugin: impl Into<Plugin>) -> String {
    let plugin = plugin.into();
    let digest = apply(op, &plugin, &[]);
    op.wait_running(&plugin.name, &digest);
    digest
}

#[track_caller]
fn assert_refused(answer: Result<Value, Refusal>, words: &[&str]) -> String {
    let message = answer.expect_err("a refusal").to_string();
    assert_mentions(&message, words);
    message
}

/// The API server takes a moment to act on a changed configuration.
#[track_caller]
fn wait_refused(t: &Api, object: &Value, words: &[&str]) {
    let path = t.path(&format!("{}/{}", object.text("/apiVersion"), object.text("/kind")), "") + "?dryRun=All";
    eventually(&format!("a refusal that says {words:?}"), || {
        match t.request("POST", &path, Some(("application/json", object))) {
            Err(refusal) if words.iter().all(|word| refusal.message.contains(word)) => Ok(()),
            other => Err(format!("{other:?}")),
        }
    });
}

#[track_caller]
fn wait_admitted(t: &Api, object: &Value) -> Value {
    eventually("the write to be admitted", || t.try_apply(object).map_err(|refusal| refusal.to_string()))
}

fn certificates_in(bundle: &str) -> usize {
    json!({"data": {"bundle": bundle}}).secret("bundle").matches("BEGIN CERTIFICATE").count()
}
