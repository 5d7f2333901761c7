//! The SDK as an author meets it.

use std::{collections::BTreeMap, num::ParseIntError};

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use windlass_sdk::{prelude::*, testing::Cluster};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Shelf", namespaced, status = "ShelfStatus")]
pub struct ShelfSpec {
    count: Option<String>,
    sizes: Option<Vec<u32>>,
    anything: Option<Value>,
    secret: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShelfStatus {
    note: String,
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    #[serde(default)]
    owners: BTreeMap<String, Owner>,
}

#[derive(Deserialize, JsonSchema)]
struct Owner {
    name: String,
}

#[derive(Default)]
struct Shelves;
plugin!(name = "library", Shelves);

impl Controller for Shelves {
    type Parent = Shelf;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Shelf>().writes::<ConfigMap>();
        it.reads::<Secret>().anywhere();
        it.retired::<Namespace>();
    }

    fn desire(&mut self, shelf: &Shelf, cx: &Context<Settings>) -> Result<Plan> {
        if let Some(name) = &shelf.spec.secret {
            cx.query::<Secret>().decode_as::<BTreeMap<String, Vec<u8>>>().get(name)?;
        }
        let owner = cx.settings.owners.get("main").map(|owner| &owner.name);
        let mut plan = Plan::new();
        for index in 0..shelf.spec.count.as_deref().unwrap_or("0").parse()? {
            let name = format!("book-{}", u8::saturating_add(index, 1));
            cx.log(Level::Info, "planned", &[("book", &name)]);
            plan.apply(&name, object::<ConfigMap>(&name, json!({"data": {"owner": owner}})));
        }
        Ok(plan)
    }

    fn status(&mut self, _: &Shelf, _: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let note = match outcomes.error().and_then(Error::downcast_ref::<ParseIntError>) {
            Some(error) => format!("{:?}", error.kind()),
            None => outcomes.problem().unwrap_or_default(),
        };
        Ok(Report::new().body(ShelfStatus { note }))
    }
}

fn shelf(spec: Value) -> Value {
    object::<Shelf>("s", json!({"spec": spec}))
}

#[test]
fn the_authors_own_error_reaches_status() {
    let passed = Cluster::new().pass::<Shelves>(shelf(json!({"count": "300"})));
    assert!(passed.plan.is_err());
    assert_eq!((passed.status, passed.next), (json!({"note": "PosOverflow"}), Next::Retry));
}

#[test]
fn nulls_are_left_out_and_settings_and_logs_get_through() {
    let mut cluster = Cluster::new();
    assert_eq!(cluster.pass::<Shelves>(shelf(json!({"count": "2"}))).planned("book-2")["data"], json!({}));
    assert_eq!(cluster.logs(), ["planned book=book-1", "planned book=book-2"]);
    cluster.settings(json!({"owners": {"main": {"name": "town"}}}));
    let passed = cluster.pass::<Shelves>(shelf(json!({"count": "1"})));
    assert_eq!(passed.planned("book-1")["data"], json!({"owner": "town"}));
    assert!(passed.plan.unwrap().child("book-2").is_none());
}

#[test]
fn status_gets_the_outcomes_that_the_test_gives() {
    let mut cluster = Cluster::new();
    cluster.outcome("book-2", State::Blocked("it is terminating".into()));
    let passed = cluster.pass::<Shelves>(shelf(json!({"count": "2"})));
    assert_eq!(passed.status["note"], "ConfigMap book-2: it is terminating");
}

#[test]
fn an_undecodable_parent_is_invalid_and_names_the_field() {
    let error = Cluster::new().try_pass::<Shelves>(shelf(json!({"sizes": [1, "large"]}))).unwrap_err();
    assert_eq!(*error.cause(), Cause::Invalid);
    assert!(error.message().starts_with("Shelf default/s: cannot be decoded: spec.sizes[1]: "), "{error}");
}

#[test]
fn a_status_with_only_the_hosts_condition_does_not_lock_the_parent_out() {
    let parent = object::<Shelf>("s", json!({"status": {"conditions": [{"type": "Reconciled", "status": "False"}]}}));
    assert_eq!(Cluster::new().pass::<Shelves>(parent).status, json!({"note": ""}));
}

#[test]
fn a_stored_status_that_does_not_fit_fails_the_pass_and_the_clean_up() {
    for status in [json!({"note": 7}), json!({"id": "r1", "conditions": []})] {
        for spec in [json!({}), Value::Null] {
            let parent = object::<Shelf>("s", json!({"spec": spec, "status": status}));
            let pass = Cluster::new().try_pass::<Shelves>(&parent).unwrap_err();
            assert!(pass.message().contains("cannot be decoded: status"), "{pass}");
            assert_eq!(Cluster::new().finalize::<Shelves>(&parent).unwrap_err(), pass);
        }
    }
}

#[test]
fn a_secret_that_cannot_be_decoded_is_not_quoted() {
    let secret = object::<Secret>("key", json!({"data": {"key": "c2VjcmV0"}}));
    let passed = Cluster::new().put(secret).pass::<Shelves>(shelf(json!({"secret": "key"})));
    assert_eq!(passed.status["note"], "Secret key: cannot be decoded at apiVersion");
}

#[test]
fn the_crd_is_structural() {
    let manifest = windlass_manifest();
    let root = &manifest["crds"][0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let (spec, status) = (&root["properties"]["spec"], &root["properties"]["status"]["properties"]);
    assert_eq!((&spec["default"], root.get("required")), (&json!({}), None));
    assert_eq!(spec["properties"]["anything"], json!({"x-kubernetes-preserve-unknown-fields": true}));
    assert_eq!(spec["properties"]["sizes"]["items"]["format"], "int64");
    assert_eq!(Vec::from_iter(status.as_object().unwrap().keys()), ["note"]);
}

#[test]
fn the_manifest_has_the_declarations_and_refuses_unknown_settings_at_any_depth() {
    let manifest = windlass_manifest();
    let (controller, settings) = (&manifest["controllers"][0], &manifest["settingsSchema"]);
    assert_eq!(
        [&manifest["name"], &controller["name"], &controller["reads"][0]["scope"]],
        ["library", "library", "any"]
    );
    assert_eq!(controller["retired"][0]["resource"]["namespaced"], false);
    assert_eq!(settings["additionalProperties"], false);
    assert_eq!(settings["properties"]["owners"]["additionalProperties"]["additionalProperties"], false);
}

#[test]
fn only_the_owner_of_a_status_reports_ready_by_default() {
    #[derive(Default)]
    struct Copier<const OWNS: bool>;

    impl<const OWNS: bool> Controller for Copier<OWNS> {
        type Parent = Shelf;
        type Settings = ();

        fn declare(it: &mut Declaration<Self>) {
            if OWNS {
                it.owns_status();
            }
        }
    }

    assert_eq!(Cluster::new().pass::<Copier<true>>(shelf(json!({}))).condition("Ready").reason, "Reconciled");
    let passed = Cluster::new().pass::<Copier<false>>(shelf(json!({})));
    assert_eq!((passed.status, passed.conditions, passed.events), (Value::Null, vec![], vec![]));
}
