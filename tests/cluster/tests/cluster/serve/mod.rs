//! `windlass serve`, and the way of a plugin from a file through a registry to the host.

mod artifacts;
mod identity;
mod install;
mod install_apply;
mod install_options;
mod keyless;
mod least_privilege;
mod lifecycle;
mod previews;
mod pulls;
mod registry_forms;
mod replicas;
mod rollout;
mod sequences;
mod stranding;

use windlass_cluster_tests::*;

/// A Script with one ConfigMap of the same name.
fn one_child(name: &str, value: &str) -> Value {
    script(name, [child(config_map(name, json!({"value": value})))])
}

/// The same as a Probe.
fn probe_with_child(name: &str, value: &str) -> Value {
    one_child(name, value).with(json!({"kind": "Probe"}))
}

fn probe(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.windlass.dev/v1", "kind": "Probe", "metadata": {"name": name}, "spec": spec})
}

/// Applies such a parent and waits for its child, which shows that its plugin is at work.
#[track_caller]
fn assert_served(t: &Api, parent: Value) {
    let value = parent.text("/spec/children/0/object/data/value");
    t.apply(parent.clone());
    t.wait_field("ConfigMap", parent.name(), "/data/value", value);
    t.wait_condition(parent.text("/kind"), parent.name(), "Ready", "True");
}

/// A version of `script` that succeeds and emits no children.
fn emptied_script() -> Plugin {
    Plugin::built("script").with_manifest(|manifest| {
        manifest["version"] = json!("emptied");
        manifest["settingsSchema"]["properties"]["empty"]["default"] = json!(true);
    })
}

#[track_caller]
fn assert_deleted_nothing(host: &Host) {
    let deletions: Vec<_> = host.writes().into_iter().filter(|call| call.verb == "delete").collect();
    assert!(deletions.is_empty(), "{deletions:#?}");
}

/// Waits until the wanted revision is reported as unusable or held, with this digest still running.
#[track_caller]
fn wait_stalled(op: &Operator, name: &str, running: &str, words: &[&str]) -> Value {
    op.wait_behind(name, words);
    op.wait_condition(CONTROLLER_PLUGIN, name, "Stalled", "True");
    op.wait_condition(CONTROLLER_PLUGIN, name, "Ready", "True");
    let plugin = op.plugin(name);
    assert_eq!(plugin["status"]["activeDigest"], running);
    plugin
}

/// After a start, a finalizer stays for as long as a request may take, which this host keeps short.
fn quick_to_finalize(host: HostBuilder) -> HostBuilder {
    host.args(&["--kube-api-timeout", "8s"])
}

fn approve(op: &Operator, name: &str) {
    op.edit(name, json!({"rollout": {"approve": op.plugin(name)["status"]["pendingRevision"].as_str().unwrap()}}));
}

/// The same plugin without the grants to write or patch this kind.
fn without_kind(plugin: &Plugin, kind: &str) -> Plugin {
    plugin.with_manifest(|manifest| {
        for list in ["writes", "patches"] {
            manifest["controllers"][0][list].as_array_mut().unwrap().retain(|grant| grant["resource"]["kind"] != kind);
        }
    })
}

/// `script` with a parent kind of its own, so that a test can change the CRD on the shared control plane.
struct OwnKind {
    plugin: Plugin,
    crd: Value,
    /// With its group and version.
    kind: String,
}

impl OwnKind {
    fn install(t: &Test, kind: &str) -> Self {
        let plural = format!("{}s", kind.to_lowercase());
        let plugin = Plugin::built("script").with_manifest(|manifest| {
            manifest["crds"][0]["metadata"]["name"] = json!(format!("{plural}.test.windlass.dev"));
            manifest["crds"][0]["spec"]["names"] = json!({"kind": kind, "plural": plural});
            let controller = &mut manifest["controllers"][0];
            controller["parent"] = controller["parent"].with(json!({"kind": kind, "plural": plural}));
        });
        let crd = plugin.manifest()["crds"][0].clone();
        t.install_crds(std::slice::from_ref(&crd));
        Self { plugin, crd, kind: format!("test.windlass.dev/v1/{kind}") }
    }

    fn parent(&self, script: Value) -> Value {
        script.with(json!({"kind": self.crd["spec"]["names"]["kind"]}))
    }

    fn without_children(&self) -> Value {
        let mut crd = self.crd.clone();
        let fields = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties").unwrap();
        fields.as_object_mut().unwrap().remove("children");
        crd
    }

    /// Takes `spec.children` out of the CRD, and waits until the API server hides it on this parent.
    fn hide_children(&self, api: &Api, parent: &str) {
        api.apply(self.without_children());
        api.wait_until(&self.kind, parent, |parent| parent["spec"]["children"].is_null());
    }
}
