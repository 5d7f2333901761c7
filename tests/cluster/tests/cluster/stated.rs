//! Stating plans to the `script` and `probe` plugins, and reading what came of them.

use windlass_cluster_tests::*;

pub const MARK: &str = "windlass.dev/mark";
pub const SCRIPT_FINALIZER: &str = "script.windlass.dev/cleanup";
pub const SCRIPT_RECONCILED: &str = "script.windlass.dev/Reconciled";
pub const PROBE_RECONCILED: &str = "probe.windlass.dev/Reconciled";
const HOLD: &str = "example.com/hold";

/// A child that is a ConfigMap with `k: v`, under its own name as key.
pub fn map(name: &str, options: Value) -> Value {
    child(config_map(name, json!({"k": "v"}))).with(options)
}

pub fn plain(name: &str) -> Value {
    map(name, json!({}))
}

/// A child that the API server rejects.
pub fn broken(name: &str) -> Value {
    child(config_map(name, json!({"not a key": "v"})))
}

pub fn object(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}).with(fields)
}

pub fn service(name: &str, port: u16) -> Value {
    object("v1", "Service", name, json!({"spec": {"ports": [{"name": "web", "port": port}]}}))
}

pub fn job(name: &str, image: &str) -> Value {
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}});
    object("batch/v1", "Job", name, json!({"spec": {"template": pod}}))
}

pub fn cluster_role(name: &str) -> Value {
    object("rbac.authorization.k8s.io/v1", "ClusterRole", name, json!({}))
}

pub fn probe(name: &str, spec: Value) -> Value {
    object("test.windlass.dev/v1", "Probe", name, json!({"spec": spec}))
}

/// A patch for a [`deployment`] that gives its container these fields.
pub fn container(fields: Value) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [json!({"name": "main", "image": "app:1"}).with(fields)]}}}})
}

/// `key=state` for each child in the status, with the cause in place of `failed`.
pub fn states(parent: &Value) -> String {
    let state =
        |child: &Value| format!("{}={}", child.text("/key"), child["cause"].as_str().unwrap_or(child.text("/state")));
    parent.items("/status/children").iter().map(state).collect::<Vec<_>>().join(" ")
}

pub fn mark(child: &Value) -> Value {
    child["metadata"]["annotations"][MARK].as_str().expect("a mark").parse().unwrap()
}

pub fn deletes(calls: &[Call]) -> Vec<&str> {
    calls.iter().filter(|call| call.verb == "delete").map(|call| call.name.as_str()).collect()
}

pub fn writes_to(calls: &[Call], resource: &str) -> Vec<Call> {
    calls.iter().filter(|call| call.resource == resource).cloned().collect()
}

pub trait Stating {
    /// Applies a Script or Probe, and returns it once its status is about this generation.
    fn state(&self, parent: Value) -> Value;
    /// Applies a Script and waits for these [`states`].
    fn plan(&self, name: &str, children: &[Value], expected: &str) -> Value;
    fn wait_states(&self, name: &str, expected: &str) -> Value;
    /// Adds a finalizer, so that the object stays terminating until [`Stating::let_go`].
    fn hold(&self, kind: &str, name: &str);
    fn let_go(&self, kind: &str, name: &str);
    /// The names of the ConfigMaps, without the one that every namespace has.
    fn maps(&self) -> Vec<String>;
}

impl Stating for Api {
    #[track_caller]
    fn state(&self, parent: Value) -> Value {
        let parent = self.apply(parent);
        let generation = &parent["metadata"]["generation"];
        let seen = |now: &Value| now.condition("Ready").is_some_and(|ready| ready["observedGeneration"] == *generation);
        self.wait_until(parent.text("/kind"), parent.name(), seen)
    }

    #[track_caller]
    fn plan(&self, name: &str, children: &[Value], expected: &str) -> Value {
        self.state(script(name, children));
        self.wait_states(name, expected)
    }

    #[track_caller]
    fn wait_states(&self, name: &str, expected: &str) -> Value {
        eventually(&format!("Script {name} to have {expected:?}"), || {
            let parent = self.get("Script", name);
            let found = states(&parent);
            if found == expected {
                Ok(parent)
            } else {
                Err(format!("it has {found:?}: {}", parent["status"]["conditions"]))
            }
        })
    }

    fn hold(&self, kind: &str, name: &str) {
        self.patch(kind, name, json!({"metadata": {"finalizers": [HOLD]}}));
    }

    fn let_go(&self, kind: &str, name: &str) {
        self.patch(kind, name, json!({"metadata": {"finalizers": null}}));
    }

    fn maps(&self) -> Vec<String> {
        self.names("ConfigMap", "").into_iter().filter(|name| name != "kube-root-ca.crt").collect()
    }
}
