//! Seeded property tests of the decisions on which safety rests.

mod conclude;
mod convergence;
mod drift;
mod journal;
mod masking;
mod order;
mod ownership;
mod packing;
mod plans;
mod schedule;
mod skipping;
mod status;
mod waves;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use windlass_core::{
    abi::{
        error::Error,
        plan::{Child, Plan},
    },
    children::{
        desired::{Desired, DesiredChild},
        memo::Memo,
    },
    object::{Key, Kind, Object, owner::Owner},
    plugin::{manifest::Manifest, scope::PassScope, settings::Settings},
};

fn seeded() -> Config {
    Config { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn site() -> Kind {
    Kind::new("example.com/v1", "Site", "sites", true)
}

fn owner(parent: &str, uid: &str) -> Owner {
    Owner::new("web", "site", &site(), &Key::new("home", parent), uid)
}

/// A controller that writes ConfigMaps, Secrets, claims and Services in its parent's namespace.
fn manifest() -> Manifest {
    let writes = ["ConfigMap", "Secret", "PersistentVolumeClaim", "Service"]
        .map(|kind| json!({"resource": Kind::new("v1", kind, &format!("{}s", kind.to_lowercase()), true)}));
    let controller = json!({"name": "site", "parent": site(), "writes": writes, "patches": writes});
    let manifest = json!({"manifestVersion": 1, "name": "web", "version": "1", "controllers": [controller]});
    Manifest::parse(manifest.to_string().as_bytes()).unwrap()
}

fn check(children: Vec<Child>) -> Result<Desired, Error> {
    check_with(children, &owner("p", "uid"), &Memo::default())
}

fn check_with(children: Vec<Child>, owner: &Owner, memo: &Memo) -> Result<Desired, Error> {
    let manifest = manifest();
    let reach = PassScope { parent: &owner.parent.key, settings: &Settings::check(&manifest, Value::Null).unwrap() };
    Desired::check(&Plan { children, ..Plan::default() }, &manifest.controllers[0], owner, reach, 10, memo)
}

fn child(key: &str, kind: &str, mut object: Value) -> Child {
    (object["apiVersion"], object["kind"]) = (json!("v1"), json!(kind));
    if object["metadata"]["name"].is_null() {
        object["metadata"]["name"] = json!(key);
    }
    Child { key: key.into(), object: object.to_string().into(), ..Child::default() }
}

fn desired(child: Child) -> DesiredChild {
    check(vec![child]).unwrap().children.remove(0)
}

/// The object as a cache holds it, with `fields` applied by our manager.
fn live(desired: &DesiredChild, mut value: Value, fields: &Value) -> Object {
    value["metadata"]["managedFields"] =
        json!([{"manager": "windlass/web/site", "operation": "Apply", "fieldsV1": fields}]);
    Object::from_value(&value, &desired.kind).unwrap()
}
