//! A blocking client whose failures fail the test.

use std::{ffi::OsStr, fmt, path::PathBuf, process::Command, sync::Arc};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use windlass_envtest::User;

use crate::{
    Object, Output, cluster::Cluster, command, eventually, eventually_within, idle::Changes, run, secs, temp_file,
};

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[derive(Clone)]
pub(crate) struct Resource {
    api_version: String,
    kind: String,
    plural: String,
    namespaced: bool,
}

/// An answer other than success. The code is 0 if there was no answer.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, self.message)
    }
}

/// The API server, as one user and field manager, in one namespace.
///
/// A kind is written `Deployment`, or with its API version where that matters: `autoscaling/v1/HorizontalPodAutoscaler`.
#[derive(Clone)]
pub struct Api {
    pub(crate) cluster: Arc<Cluster>,
    pub namespace: String,
    /// Shared by every `Api` of one test.
    pub(crate) changes: Arc<Mutex<Changes>>,
    token: String,
    manager: String,
}

#[track_caller]
fn granted(answer: Result<Value, Refusal>) -> Value {
    match answer {
        Ok(value) => value,
        Err(refusal) => panic!("the API server answered {refusal}"),
    }
}

fn kind_of(object: &Value) -> String {
    format!("{}/{}", object.text("/apiVersion"), object.text("/kind"))
}

pub(crate) fn encode(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

impl Api {
    pub(crate) fn new(cluster: Arc<Cluster>, namespace: &str) -> Self {
        let token = cluster.plane.administrator().token.clone();
        Self { cluster, namespace: namespace.into(), changes: Arc::default(), token, manager: "test".into() }
    }

    /// The same in another namespace; with "", lists cover all namespaces.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn as_manager(&self, manager: &str) -> Self {
        Self { manager: manager.into(), ..self.clone() }
    }

    pub fn as_user(&self, user: &User) -> Self {
        Self { token: user.token.clone(), ..self.clone() }
    }

    /// Any request. `path` may have a query, and `body` is a content type with its JSON.
    pub fn request(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Result<Value, Refusal> {
        let verb = Method::from_bytes(method.as_bytes()).unwrap();
        let mut request = self.cluster.http.request(verb, self.cluster.plane.url() + path).bearer_auth(&self.token);
        request = request.header("user-agent", &self.manager);
        if matches!(path, "/api" | "/apis") {
            request = request.header("accept", DISCOVERY);
        }
        if let Some((content_type, body)) = body {
            request = request.header("content-type", content_type).body(body.to_string());
        }
        let unanswered = |error| Refusal { code: 0, message: format!("{error:?}") };
        let response = request.send().map_err(unanswered)?;
        let status = response.status();
        let text = response.text().map_err(unanswered)?;
        let value = serde_json::from_str(&text).unwrap_or(Value::String(text));
        if status.is_success() {
            self.changes.lock().note_request(method, path, &value);
            return Ok(value);
        }
        let message = value["message"].as_str().map_or_else(|| value.to_string(), String::from);
        Err(Refusal { code: status.as_u16(), message })
    }

    fn discover(&self) -> Result<(), Refusal> {
        let mut resources = Vec::new();
        for root in ["/api", "/apis"] {
            for group in self.request("GET", root, None)?.items("/items") {
                for version in group.items("/versions") {
                    let api_version = format!("{}/{}", group.name(), version.text("/version"));
                    resources.extend(version.items("/resources").iter().map(|resource| Resource {
                        api_version: api_version.trim_start_matches('/').into(),
                        kind: resource.text("/responseKind/kind").into(),
                        plural: resource.text("/resource").into(),
                        namespaced: resource["scope"] == "Namespaced",
                    }));
                }
            }
        }
        *self.cluster.resources.lock() = resources;
        Ok(())
    }

    #[track_caller]
    fn resource(&self, name: &str) -> Resource {
        let (api_version, kind) = name.rsplit_once('/').unwrap_or(("", name));
        let fits = |r: &&Resource| r.kind == kind && (api_version.is_empty() || r.api_version == api_version);
        let known = || self.cluster.resources.lock().iter().find(fits).cloned();
        eventually_within(secs(30), &format!("the API server to serve {name}"), || {
            known().or_else(|| self.discover().ok().and_then(|()| known()))
        })
    }

    /// The path of an object, or of its collection if the name is "".
    #[track_caller]
    pub fn path(&self, kind: &str, name: &str) -> String {
        let Resource { api_version, plural, namespaced, .. } = self.resource(kind);
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let scoped = namespaced && !self.namespace.is_empty();
        let scope = if scoped { format!("/namespaces/{}", self.namespace) } else { String::new() };
        format!("/{root}/{api_version}{scope}/{plural}/{name}").trim_end_matches('/').into()
    }

    /// The same in the object's own namespace, if it names one.
    fn home_of(&self, object: &Value) -> Self {
        self.within(object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace))
    }

    #[track_caller]
    pub fn try_create(&self, object: &Value) -> Result<Value, Refusal> {
        let path = self.home_of(object).path(&kind_of(object), "");
        self.request("POST", &format!("{path}?fieldManager={}", encode(&self.manager)), Some((JSON, object)))
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        granted(self.try_create(&object))
    }

    #[track_caller]
    pub fn try_apply(&self, object: &Value) -> Result<Value, Refusal> {
        let path = self.home_of(object).path(&kind_of(object), object.name());
        let path = format!("{path}?force=true&fieldManager={}", encode(&self.manager));
        self.request("PATCH", &path, Some(("application/apply-patch+yaml", object)))
    }

    /// A forced server-side apply.
    #[track_caller]
    pub fn apply(&self, object: Value) -> Value {
        granted(self.try_apply(&object))
    }

    /// Applies each object in turn, such as those of `read_yaml` or `Output::documents`.
    #[track_caller]
    pub fn apply_all(&self, objects: impl IntoIterator<Item = Value>) {
        for object in objects {
            self.apply(object);
        }
    }

    /// A merge patch, or a JSON patch if it is an array. `name` may end in a subresource, as in `web/scale`.
    #[track_caller]
    pub fn try_patch(&self, kind: &str, name: &str, patch: &Value) -> Result<Value, Refusal> {
        let path = format!("{}?fieldManager={}", self.path(kind, name), encode(&self.manager));
        self.request(
            "PATCH",
            &path,
            Some((if patch.is_array() { "application/json-patch+json" } else { MERGE }, patch)),
        )
    }

    /// As [`Self::try_patch`].
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        granted(self.try_patch(kind, name, &patch))
    }

    /// Merges these fields into the status, as the kind's own controller would.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        self.patch(kind, &format!("{name}/status"), json!({"status": status}))
    }

    /// Changes an annotation that means nothing, which gives a parent another pass.
    #[track_caller]
    pub fn touch(&self, kind: &str, name: &str) -> Value {
        let annotations = json!({"example.com/touched": crate::files::next_number().to_string()});
        self.patch(kind, name, json!({"metadata": {"annotations": annotations}}))
    }

    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        match self.request("GET", &self.path(kind, name), None) {
            Err(Refusal { code: 404, .. }) => None,
            answer => Some(granted(answer)),
        }
    }

    #[track_caller]
    pub fn exists(&self, kind: &str, name: &str) -> bool {
        self.find(kind, name).is_some()
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        granted(self.request("GET", &self.path(kind, name), None))
    }

    /// The objects that match a label selector, which may be "".
    #[track_caller]
    pub fn list(&self, kind: &str, selector: &str) -> Vec<Value> {
        let Resource { api_version, kind: bare, .. } = self.resource(kind);
        let path = format!("{}?labelSelector={}", self.path(kind, ""), encode(selector));
        let list = granted(self.request("GET", &path, None));
        list.items("/items").iter().map(|item| item.with(json!({"apiVersion": api_version, "kind": bare}))).collect()
    }

    /// The sorted names of the objects that match a label selector.
    #[track_caller]
    pub fn names(&self, kind: &str, selector: &str) -> Vec<String> {
        let mut names: Vec<_> = self.list(kind, selector).iter().map(|object| object.name().to_owned()).collect();
        names.sort();
        names
    }

    /// Deletes as kubectl does, in the background, and does not wait.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.delete_with(kind, name, "Background");
    }

    /// The policy is `Background`, `Foreground` or `Orphan`.
    #[track_caller]
    pub fn delete_with(&self, kind: &str, name: &str, policy: &str) {
        granted(self.request("DELETE", &self.path(kind, name), Some((JSON, &json!({"propagationPolicy": policy})))));
    }

    /// Waits until the garbage collector knows each object of this one's kind. It overlooks a dependent that it has not
    /// heard of when the owner is deleted. The object serves as bait, and is gone afterwards.
    #[track_caller]
    pub fn wait_for_collector(&self, bait: Value) {
        let nobody = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": "0"});
        self.create(bait.with(json!({"metadata": {"ownerReferences": [nobody]}})));
        self.wait_gone(bait.text("/kind"), bait.name());
    }

    /// Waits until the object exists and `holds`, and returns it. A failure shows the object.
    #[track_caller]
    pub fn wait_until(&self, kind: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.wait_described(kind, name, "to reach the expected state", holds)
    }

    #[track_caller]
    fn wait_described(&self, kind: &str, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let path = self.path(kind, name);
        eventually(&format!("{kind} {name} {what}"), || match self.request("GET", &path, None) {
            Ok(object) if holds(&object) => Ok(object),
            Ok(object) => Err(format!("it is {:#}", object.with(json!({"metadata": {"managedFields": null}})))),
            Err(refusal) => Err(refusal.to_string()),
        })
    }

    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str) -> Value {
        self.wait_described(kind, name, "to exist", |_| true)
    }

    /// Waits until the field at a JSON pointer has this value (null if it is to be absent), and returns the object.
    #[track_caller]
    pub fn wait_field(&self, kind: &str, name: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let holds = |object: &Value| *object.pointer(pointer).unwrap_or(&Value::Null) == value;
        self.wait_described(kind, name, &format!("to have {value} at {pointer}"), holds)
    }

    /// Waits for a condition with this status, for the current generation, and returns the condition.
    #[track_caller]
    pub fn wait_condition(&self, kind: &str, name: &str, r#type: &str, status: &str) -> Value {
        self.wait_condition_saying(kind, name, r#type, status, &[])
    }

    /// As [`Self::wait_condition`], with each of the words in its reason or message.
    #[track_caller]
    pub fn wait_condition_saying(&self, kind: &str, name: &str, r#type: &str, status: &str, words: &[&str]) -> Value {
        let what = format!("to have {type}={status} saying {words:?}");
        let object = self.wait_described(kind, name, &what, |object| {
            object.condition(r#type).is_some_and(|condition| {
                let text = format!("{} {}", condition.text("/reason"), condition.text("/message"));
                let current =
                    condition.get("observedGeneration").is_none_or(|g| *g == object["metadata"]["generation"]);
                condition["status"] == status && current && words.iter().all(|word| text.contains(word))
            })
        });
        object.condition(r#type).unwrap().clone()
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        let path = self.path(kind, name);
        eventually(&format!("{kind} {name} to go"), || match self.request("GET", &path, None) {
            Err(Refusal { code: 404, .. }) => Ok(()),
            Err(refusal) => Err(refusal.to_string()),
            Ok(object) => Err(format!("it is {:#}", object.with(json!({"metadata": {"managedFields": null}})))),
        });
    }

    /// The `events.k8s.io/v1` Events about objects of this name. Those of cluster-scoped ones are in `default`.
    #[track_caller]
    pub fn events(&self, name: &str) -> Vec<Value> {
        let events = self.list("events.k8s.io/v1/Event", "");
        events.into_iter().filter(|event| event["regarding"]["name"] == name).collect()
    }

    /// Waits for an Event that has each of the words in its type, reason or note.
    #[track_caller]
    pub fn wait_event(&self, name: &str, words: &[&str]) -> Value {
        let text = |event: &Value| ["/type", "/reason", "/note"].map(|pointer| event.text(pointer)).join(" ");
        eventually(&format!("an Event about {name} saying {words:?}"), || {
            let events = self.events(name);
            let found = events.iter().find(|event| words.iter().all(|word| text(event).contains(word)));
            found.cloned().ok_or_else(|| format!("there are {:#?}", events.iter().map(text).collect::<Vec<_>>()))
        })
    }

    /// Applies CRDs and waits until they are served. The garbage collector may take 30 s more to notice them.
    #[track_caller]
    pub fn install_crds(&self, crds: &[Value]) {
        self.apply_all(crds.iter().cloned());
        for crd in crds {
            self.wait_condition("CustomResourceDefinition", crd.name(), "Established", "True");
            for version in crd.items("/spec/versions").iter().filter(|version| version["served"] == true) {
                let group = crd.text("/spec/group");
                let kind = crd.text("/spec/names/kind");
                let path = self.path(&format!("{group}/{}/{kind}", version.text("/name")), "");
                eventually(&format!("{path} to be served"), || self.request("GET", &path, None));
            }
        }
    }

    /// A new kubeconfig file for this user and namespace.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_at(&self.cluster.plane.url())
    }

    pub(crate) fn kubeconfig_at(&self, server: &str) -> PathBuf {
        let text = windlass_envtest::kubeconfig(server, self.cluster.plane.ca(), &self.token);
        let mut config: Value = serde_json::from_str(&text).unwrap();
        config["contexts"][0]["context"]["namespace"] = self.namespace.as_str().into();
        temp_file("kubeconfig", config.to_string())
    }

    /// As the function [`command`], with `KUBECONFIG` set for this user and namespace.
    pub fn command(&self, program: &str) -> Command {
        self.changes.lock().note_indirect();
        let mut command = command(program);
        command.env("KUBECONFIG", self.kubeconfig());
        command
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[impl AsRef<OsStr>]) -> Output {
        self.run("kubectl", arguments)
    }

    #[track_caller]
    pub fn windlass(&self, arguments: &[impl AsRef<OsStr>]) -> Output {
        self.run("windlass", arguments)
    }

    #[track_caller]
    fn run(&self, program: &str, arguments: &[impl AsRef<OsStr>]) -> Output {
        let output = run(self.command(program).args(arguments));
        self.changes.lock().note_indirect();
        output
    }
}
