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
    resolve.push_str("frozen.wit", wit).unwrap();
    resolve
}

#[track_caller]
fn assert_same(left: &BTreeSet<String>, right: &BTreeSet<String>) {
    let different = Vec::from_iter(left.symmetric_difference(right));
    assert!(different.is_empty() && !left.is_empty(), "only one side has {different:?}");
}

/// Each plugin that has a WIT file beside it, with that file's name and the path of today's.
fn with_interfaces() -> impl Iterator<Item = (Frozen, &'static str, &'static str)> {
    let rust = Frozen::rust().into_iter().map(|it| (it, "controller.wit", "wit/controller.wit"));
    rust.chain(Frozen::written_in("go").into_iter().map(|it| (it, "resident.wit", "wit/resident/resident.wit")))
}

#[test]
fn the_plugins_import_and_export_all_that_their_release_had() {
    for (frozen, wit, _) in with_interfaces() {
        let component = decoding::decode(&frozen.plugin().bytes).unwrap();
        assert_same(&names(component.resolve()), &names(&parse(&frozen.text(wit))));
    }
}

#[test]
fn todays_interfaces_have_lost_nothing_and_date_all_that_they_gained() {
    for (frozen, wit, todays) in with_interfaces() {
        let (then, today) = (parse(&frozen.text(wit)), parse(&fs::read_to_string(repo(todays)).unwrap()));
        let version = then.package_names.keys().next().unwrap().version.as_ref().unwrap();
        let as_old = items(&today).into_iter().filter(|(name, gate)| match gate {
            Stability::Stable { since, .. } => since <= version,
            _ => panic!("{name} needs @since"),
        });
        assert_same(&as_old.map(|(name, _)| name).collect(), &names(&then));
    }
}
