//! Why running a frozen plugin proves something: it links to every function that its release had.

use wit_parser::{Resolve, Stability, decoding};

use super::*;

/// Each function and type of our package, as `interface.name`, with its gate.
fn items(resolve: &Resolve) -> Vec<(String, &Stability)> {
    let mut items = Vec::new();
    for (_, interface) in &resolve.interfaces {
        if interface.package.is_some_and(|package| resolve.packages[package].name.namespace == "windlass") {
            let functions = interface.functions.iter().map(|(name, function)| (name, &function.stability));
            let types = interface.types.iter().map(|(name, id)| (name, &resolve.types[*id].stability));
            let prefix = interface.name.as_ref().unwrap();
            items.extend(functions.chain(types).map(|(name, gate)| (format!("{prefix}.{name}"), gate)));
        }
    }
    items
}

fn names(resolve: &Resolve) -> BTreeSet<String> {
    items(resolve).into_iter().map(|(name, _)| name).collect()
}

fn parse(wit: &str) -> Resolve {
    let mut resolve = Resolve::new();
    resolve.push_str("controller.wit", wit).unwrap();
    resolve
}

#[track_caller]
fn assert_same(left: &BTreeSet<String>, right: &BTreeSet<String>) {
    let different = Vec::from_iter(left.symmetric_difference(right));
    assert!(different.is_empty() && left.contains("planning.[method]child.adopt"), "only one side has {different:?}");
}

#[test]
fn the_plugin_imports_and_exports_all_that_its_release_had() {
    for release in Release::all() {
        let component = decoding::decode(&release.plugin().bytes).unwrap();
        assert_same(&names(component.resolve()), &names(&parse(&release.text("controller.wit"))));
    }
}

#[test]
fn todays_interface_has_lost_nothing_and_dates_all_that_it_gained() {
    let today = parse(&fs::read_to_string(repo("wit/controller.wit")).unwrap());
    for release in Release::all() {
        let then = parse(&release.text("controller.wit"));
        let version = then.package_names.keys().next().unwrap().version.as_ref().unwrap();
        let as_old = items(&today).into_iter().filter(|(name, gate)| match gate {
            Stability::Stable { since, .. } => since <= version,
            _ => panic!("{name} needs @since"),
        });
        assert_same(&as_old.map(|(name, _)| name).collect(), &names(&then));
    }
}
