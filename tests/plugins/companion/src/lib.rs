//! Controllers with no CRD: two whose parents are chosen by an annotation, and one with no parent.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace, Secret},
};
use windlass_sdk::{NoParent, prelude::*};

const FIRST_HASH: &str = "test.windlass.dev/first-hash";
const HASH: &str = "test.windlass.dev/hash";
const COPY_TO: &str = "test.windlass.dev/copy-to";

plugin!(Restarts, Copies, Notices);

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The labels of the namespaces that get a notice. Without them none does.
    notify: Option<String>,
}

/// Restarts a Deployment when the ConfigMap of its name changes, but not when it is first seen.
#[derive(Default)]
struct Restarts;

impl Controller for Restarts {
    type Parent = Deployment;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.name("restart").annotation("test.windlass.dev/restart=true").reads::<ConfigMap>();
        it.patches::<Deployment>();
    }

    fn desire(&mut self, deployment: &Deployment, cx: &Context) -> Result<Plan> {
        let mut hasher = DefaultHasher::new();
        cx.get::<ConfigMap>(&deployment.name_any())?.and_then(|map| map.data).hash(&mut hasher);
        let hash = hasher.finish().to_string();
        let first = deployment.annotations().get(FIRST_HASH).unwrap_or(&hash);
        let has_restarted = json!(deployment.spec)["template"]["metadata"]["annotations"].get(HASH).is_some();
        let template =
            (has_restarted || *first != hash).then(|| json!({"template": {"metadata": {"annotations": {HASH: hash}}}}));
        let fields = json!({"metadata": {"annotations": {FIRST_HASH: first}}, "spec": template});
        let mut plan = Plan::new();
        plan.patch("hash", object::<Deployment>(&deployment.name_any(), fields));
        Ok(plan)
    }
}

/// Copies a Secret into the namespaces whose labels its annotation gives.
#[derive(Default)]
struct Copies;

impl Controller for Copies {
    type Parent = Secret;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.name("copy").annotation(COPY_TO).writes::<Secret>().anywhere();
        it.reads::<Namespace>();
    }

    fn desire(&mut self, secret: &Secret, cx: &Context) -> Result<Plan> {
        let mut plan = Plan::new();
        for namespace in namespaces(cx, &secret.annotations()[COPY_TO])? {
            let fields = json!({"metadata": {"namespace": namespace}, "data": secret.data});
            plan.apply(&namespace, object::<Secret>(&secret.name_any(), fields));
        }
        Ok(plan)
    }
}

/// Keeps a ConfigMap `notice` in each of the chosen namespaces.
#[derive(Default)]
struct Notices;

impl Controller for Notices {
    type Parent = NoParent;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.name("notice").writes::<ConfigMap>();
        it.reads::<Namespace>();
    }

    fn desire(&mut self, plugin: &NoParent, cx: &Context<Settings>) -> Result<Plan> {
        let mut plan = Plan::new();
        let Some(labels) = &cx.settings.notify else { return Ok(plan) };
        for namespace in namespaces(cx, labels)? {
            let fields = json!({"metadata": {"namespace": namespace}, "data": {"from": plugin.name_any()}});
            plan.apply(&namespace, object::<ConfigMap>("notice", fields));
        }
        Ok(plan)
    }
}

fn namespaces<S>(cx: &Context<S>, labels: &str) -> Result<Vec<String>> {
    Ok(cx.query::<Namespace>().labels(labels).list()?.iter().map(ResourceExt::name_any).collect())
}
