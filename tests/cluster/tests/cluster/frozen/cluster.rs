//! A cluster as a release left it for one plugin, with that release's roles, under today's `windlass serve`.

use super::*;

pub struct Restored {
    pub op: Operator,
    pub t: Test,
    stored: Value,
}

impl Restored {
    /// Starts the host on it. `catalogue` is the URL of the service that the plugin calls.
    pub fn start(frozen: &Frozen, catalogue: &str) -> Self {
        // Marks name their namespaces, and the CRD is the release's own.
        let t = Test::private_with(&read_yaml("crds/controllerplugins.yaml"));
        let op = t.operator();
        op.host.stop();
        frozen.upload(&op.registry);
        op.create(op.registry.pull_secret("registry"));
        let mut renamed = vec![
            ("frozen-host".to_owned(), op.namespace.clone()),
            ("@REGISTRY@".to_owned(), op.registry.address()),
            ("@WEBHOOKS@".to_owned(), op.webhook_url()),
            ("@CATALOGUE@".to_owned(), catalogue.to_owned()),
        ];
        op.install_crds(&Vec::from_iter(frozen.crds().iter().map(|crd| rename(crd, &renamed))));
        let (objects, stored) = (frozen.json("objects.json"), frozen.controller_plugin());
        let namespaces = BTreeSet::from_iter(objects.items("").iter().map(|it| it.text("/metadata/namespace")));
        for name in namespaces.into_iter().filter(|name| !["", "frozen-host"].contains(name)) {
            op.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        }
        for object in objects.items("").iter().chain([&stored]) {
            let restored = restore_object(&op, &rename(object, &renamed));
            // Only the API server can give a UID. Owner references and managedFields follow the new one.
            renamed.push((object.uid().into(), restored.uid().into()));
        }
        op.host.respawn();
        Self { op, t, stored }
    }

    /// After a pass of each of these controllers, the same revision runs and nothing has been written for it.
    pub fn resumes_quietly(&self, controllers: &[&str]) {
        // The restored status already says that it runs, so this is the wait that includes the compile.
        eventually_within(patience() * 10, "the host to be ready", || self.op.host.probe("/readyz") == Some(200));
        for controller in controllers {
            eventually_within(patience() * 10, &format!("a pass of {controller}"), || {
                self.op.host.metric("controller_runtime_reconcile_total", &[controller]) > 0.0
            });
        }
        let mut writes = self.op.host.settle();
        // The wording of the ControllerPlugin's conditions is no promise.
        writes.retain(|write| write.resource != "controllerplugins/status" && !renews_the_certificate(write));
        assert_eq!(writes, []);

        let running = self.op.wait_running(self.stored.name(), self.digest());
        assert_eq!(running["status"]["active"]["revision"], self.stored["status"]["active"]["revision"]);
        if let Some(reach) = self.stored.pointer("/status/tracking/reach") {
            assert_eq!(running["status"]["tracking"]["reach"], *reach);
        }
    }

    pub fn digest(&self) -> &str {
        self.stored.text("/status/activeDigest")
    }

    /// Its webhook configurations go with it.
    pub fn uninstalls(&self) {
        self.op.delete(CONTROLLER_PLUGIN, self.stored.name());
        self.op.wait_gone(CONTROLLER_PLUGIN, self.stored.name());
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            assert_eq!(self.op.names(kind, ""), [""; 0]);
        }
    }
}

/// A certificate would expire, so none is frozen. The host makes one, and adds its CA to the bundles.
fn renews_the_certificate(write: &Call) -> bool {
    let has_bundle = write.resource.ends_with("webhookconfigurations") || write.resource == "customresourcedefinitions";
    (has_bundle && write.verb == "patch") || (write.resource == "secrets" && write.name == "windlass-webhooks")
}

/// The answer to a dry run of this merge patch, once the API server trusts the new certificate.
#[track_caller]
pub fn wait_answer(api: &Api, kind: &str, name: &str, patch: Value, words: &[&str]) {
    let path = api.path(kind, name) + "?dryRun=All";
    eventually(&format!("an answer that says {words:?}"), || {
        let answer = api.request("PATCH", &path, Some(("application/merge-patch+json", &patch)));
        let text = answer.map_or_else(|refusal| refusal.to_string(), |object| object["spec"].to_string());
        if words.iter().all(|word| text.contains(word)) { Ok(()) } else { Err(text) }
    });
}

fn rename(object: &Value, renamed: &[(String, String)]) -> Value {
    serde_json::from_str(&renamed.iter().fold(object.to_string(), |text, (old, new)| text.replace(old, new))).unwrap()
}

fn restore_object(api: &Api, dumped: &Value) -> Value {
    let portable = |object: &Value| {
        let assigned = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "generation": null});
        let mut object = object.with(json!({"metadata": assigned}));
        // Kubernetes before 1.34 serves this as null.
        if let Some(Value::Object(template)) = object.pointer_mut("/spec/template/metadata") {
            template.remove("creationTimestamp");
        }
        object
    };
    let kind = &format!("{}/{}", dumped.text("/apiVersion"), dumped.text("/kind"));
    let (api, name) = (api.within(dumped.text("/metadata/namespace")), dumped.name());
    let strictly = format!("{}?fieldValidation=Strict", api.path(kind, ""));
    api.request("POST", &strictly, Some(("application/json", &portable(dumped)))).unwrap();
    if let Some(status) = dumped.get("status") {
        api.patch_status(kind, name, status.clone());
    }
    // Those writes took the fields. One that changes nothing else may say whose they are.
    let managers = &dumped["metadata"]["managedFields"];
    let restored = api.patch(kind, name, json!({"metadata": {"managedFields": managers}}));
    assert_eq!(portable(&restored), portable(dumped));
    restored
}
