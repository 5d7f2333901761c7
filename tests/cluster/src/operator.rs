//! `windlass serve` as it is deployed: in a namespace of its own, with only the host's own rights.

use std::{fs, ops::Deref, os::unix::fs::symlink, path::PathBuf};

use serde_json::{Value, json};
use windlass_envtest::User;

use crate::{
    Api, Host, HostBuilder, Object, Plugin, Registry, Test, eventually_within, files::next_number, patience, repo,
    rule, service::Service, temp_dir, temp_file,
};

pub const CONTROLLER_PLUGIN: &str = "ControllerPlugin";

/// A host and a plain registry. It dereferences to the administrator's [`Api`] for the host's namespace. The plugins
/// that it installs cover only the test's namespace.
pub struct Operator {
    pub host: Host,
    pub registry: Registry,
    /// The host's `--cache-dir`.
    pub cache: PathBuf,
    api: Api,
    parents: String,
    service: Service,
}

impl Deref for Operator {
    type Target = Api;
    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Test {
    #[track_caller]
    pub fn operator(&self) -> Operator {
        self.operator_with(|host| host)
    }

    /// As [`Self::operator`], with more options for the host.
    #[track_caller]
    pub fn operator_with(&self, configure: impl FnOnce(HostBuilder) -> HostBuilder) -> Operator {
        let api = self.new_namespace(&format!("host{}", next_number()));
        let user = host_account(&api);
        let cache = cache_with_shared_code();
        let service = Service::start();
        let host = configure(HostBuilder::serve(api.clone(), user).cache_dir(&cache).behind(&service)).start();
        Operator { host, registry: Registry::plain(), cache, api, parents: self.namespace.clone(), service }
    }
}

impl HostBuilder {
    pub fn registry_config(self, config: Value) -> Self {
        self.args(&["--registry-config".into(), temp_file("registries.yaml", config.to_string())])
    }
}

/// The ServiceAccount `windlass`, with the rights that the chart gives it.
fn host_account(api: &Api) -> User {
    api.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "windlass"}}));
    let mut user = User::new(&format!("system:serviceaccount:{}:windlass", api.namespace), &[]).unwrap();
    let request = json!({"spec": {"expirationSeconds": 86400}});
    let answer =
        api.request("POST", &api.path("ServiceAccount", "windlass/token"), Some(("application/json", &request)));
    user.token = answer.unwrap().text("/status/token").into();
    let rules = [
        rule("windlass.dev", "controllerplugins", "get list watch patch"),
        rule("windlass.dev", "controllerplugins/status", "patch"),
        rule("coordination.k8s.io", "leases", "get create update patch"),
        rule("events.k8s.io", "events", "get create"),
        rule("core", "secrets", "get"),
        rule("core", "secrets", "list watch create patch").with(json!({"resourceNames": ["windlass-webhooks"]})),
        rule("core", "serviceaccounts", "impersonate"),
    ];
    api.grant(&user.name, &rules);
    api.within("").grant(&user.name, &[rule("apiextensions.k8s.io", "customresourcedefinitions", "get list watch")]);
    user
}

/// Pulled plugins are the host's own, but compiling is most of what a short test costs.
fn cache_with_shared_code() -> PathBuf {
    let (cache, compiled) = (temp_dir(), repo("target/test-cache/windlass/compiled"));
    fs::create_dir_all(&compiled).unwrap();
    symlink(compiled, cache.join("compiled")).unwrap();
    cache
}

impl Plugin {
    /// Another digest for the same code, which needs no compiling.
    pub fn versioned(&self, version: &str) -> Self {
        self.with_manifest(|manifest| manifest["version"] = version.into())
    }
}

impl Operator {
    /// One more `windlass serve` for this namespace and ServiceAccount, such as a replica or a shard.
    pub fn another_host(&self) -> HostBuilder {
        HostBuilder::serve(self.api.clone(), self.host.user().clone())
            .cache_dir(cache_with_shared_code())
            .behind(&self.service)
    }

    /// For `--webhook-url`. It leads to whichever hosts are ready, as the chart's Service does.
    pub fn webhook_url(&self) -> String {
        self.service.url()
    }

    /// The user that a plugin acts as.
    pub fn account(&self, plugin: &str) -> String {
        format!("system:serviceaccount:{}:{plugin}", self.namespace)
    }

    /// The name of the roles and bindings that `windlass install` prints.
    pub fn role(&self, plugin: &str) -> String {
        format!("windlass:{}:{plugin}", self.namespace)
    }

    /// What `windlass install` prints for the plugin with this image, but for the CRDs, which the cluster has. Unless
    /// the options have `--namespaces`, it covers the test's namespace.
    #[track_caller]
    pub fn manifests(&self, plugin: impl Into<Plugin>, image: &str, options: &[&str]) -> Vec<Value> {
        let file = plugin.into().file();
        let mut arguments = vec!["install", file.to_str().unwrap(), "--image", image, "--namespace", &self.namespace];
        let webhook_url = self.webhook_url();
        arguments.extend(["--webhook-url", &webhook_url]);
        if !options.contains(&"--namespaces") {
            arguments.extend(["--namespaces", &self.parents]);
        }
        let printed = self.registry.run("windlass", &[&arguments, options].concat()).documents();
        printed.into_iter().filter(|object| object["kind"] != "CustomResourceDefinition").collect()
    }

    /// Pushes the plugin as `NAME:latest`, applies its manifests, waits until it runs, and returns the digest.
    #[track_caller]
    pub fn install(&self, plugin: impl Into<Plugin>) -> String {
        self.install_with(plugin, &[])
    }

    /// As [`Self::install`], with options for `windlass install`.
    #[track_caller]
    pub fn install_with(&self, plugin: impl Into<Plugin>, options: &[&str]) -> String {
        let plugin = plugin.into();
        let name = format!("{}:latest", plugin.name);
        let digest = self.registry.push(&plugin, &name);
        let objects = self.manifests(&plugin, &self.registry.image(&name), options);
        self.apply_all(objects.clone());
        self.wait_running(objects.last().unwrap().name(), &digest);
        digest
    }

    /// Pushes the plugin under a new tag, points its ControllerPlugin there, and returns the digest without waiting.
    #[track_caller]
    pub fn upgrade(&self, plugin: &Plugin) -> String {
        let name = format!("{}:v{}", plugin.name, next_number());
        let digest = self.registry.push(plugin, &name);
        self.edit(&plugin.name, json!({"image": self.registry.image(&name)}));
        digest
    }

    /// Merges these fields into a ControllerPlugin's spec.
    #[track_caller]
    pub fn edit(&self, name: &str, spec: Value) -> Value {
        self.patch(CONTROLLER_PLUGIN, name, json!({"spec": spec}))
    }

    #[track_caller]
    pub fn plugin(&self, name: &str) -> Value {
        self.get(CONTROLLER_PLUGIN, name)
    }

    /// Waits until this digest runs and is what the current spec wants, and returns the ControllerPlugin.
    #[track_caller]
    pub fn wait_running(&self, name: &str, digest: &str) -> Value {
        eventually_within(patience() * 3, &format!("{name} to run {digest}"), || {
            let plugin = self.plugin(name);
            let holds = |r#type| {
                let condition = plugin.condition(r#type).unwrap_or(&Value::Null);
                condition["status"] == "True" && condition["observedGeneration"] == plugin["metadata"]["generation"]
            };
            let runs = plugin["status"]["activeDigest"] == digest && holds("Ready") && holds("UpToDate");
            if runs { Ok(plugin) } else { Err(format!("its status is {:#}", plugin["status"])) }
        })
    }

    /// As [`Self::wait_running`], and then until [`Self::host`] has swapped its controllers, which follows the status.
    #[track_caller]
    pub fn wait_swapped(&self, name: &str, digest: &str) -> Value {
        let plugin = self.wait_running(name, digest);
        self.host.wait_log(&["plugin running", plugin.text("/status/active/revision")]);
        plugin
    }

    /// Waits until `UpToDate` is False and says each of the words, and returns the ControllerPlugin.
    #[track_caller]
    pub fn wait_behind(&self, name: &str, words: &[&str]) -> Value {
        self.wait_condition_saying(CONTROLLER_PLUGIN, name, "UpToDate", "False", words);
        self.plugin(name)
    }
}
