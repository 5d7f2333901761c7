//! What a revision can clean up, in a form that can be compared when its code is no longer at hand. The entries are
//! stored in ControllerPlugins, so their wording must never change.

use crate::{
    abi::plan::Subresource,
    plugin::{
        manifest::{Grant, Manifest, Scope},
        settings::Settings,
    },
};

const ANYWHERE: &str = "*";

/// Entries such as `web: children secrets in *`, each beginning with its controller's name.
pub fn reach(manifest: &Manifest, settings: &Settings) -> Vec<String> {
    let mut entries = Vec::new();
    for controller in &manifest.controllers {
        let mut add = |what: String| entries.push(format!("{}: {what}", controller.name));
        let place = |grant: &Grant| match &grant.scope {
            Scope::Parent if grant.resource.namespaced && controller.parent.namespaced => "the parent's namespace",
            Scope::Setting(name) if grant.resource.namespaced => settings.namespace(name),
            _ => ANYWHERE,
        };
        for (noun, grants) in
            [("children", &controller.writes), ("children", &controller.retired), ("patched", &controller.patches)]
        {
            for grant in grants {
                match grant.subresource {
                    None => add(format!("{noun} {} in {}", grant.resource.resource(), place(grant))),
                    Some(Subresource::Scale) => {
                        add(format!("scaled {} in {}", grant.resource.resource(), place(grant)))
                    }
                    // A status is never withdrawn.
                    Some(Subresource::Status) => {}
                }
            }
        }
        for name in controller.finalizer_names(&manifest.name) {
            add(format!("finalizer {name} of {}", controller.parent.resource()));
        }
        if controller.finalize {
            add("finalize".into());
        }
        add(format!("parents {} as plugin {}", controller.parent.resource(), manifest.name));
    }
    entries.sort();
    entries.dedup();
    entries
}

/// The entries of `old` that `new` does not make up for.
pub fn lost<'a>(old: &'a [String], new: &[String]) -> Vec<&'a str> {
    let is_kept = |entry: &String| {
        let anywhere = entry.split_once(" in ").map(|(what, _)| format!("{what} in {ANYWHERE}"));
        new.contains(entry) || anywhere.is_some_and(|wider| new.contains(&wider))
    };
    old.iter().filter(|entry| !is_kept(entry)).map(String::as_str).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::object::Kind;

    fn of(list: &str, scope: Value) -> Vec<String> {
        let manifest = json!({
            "manifestVersion": 1, "name": "web", "version": "1",
            "controllers": [{
                "name": "site", "parent": Kind::new("example.com/v1", "Site", "sites", true),
                list: [{"resource": Kind::new("v1", "Secret", "secrets", true), "scope": scope}],
            }],
        });
        let manifest = Manifest::parse(manifest.to_string().as_bytes()).unwrap();
        reach(&manifest, &Settings::check(&manifest, Value::Null).unwrap())
    }

    #[test]
    fn a_dropped_kind_or_a_narrower_scope_is_lost_and_a_retired_kind_is_not() {
        let [near, far] = ["parent", "any"].map(|scope| of("writes", json!(scope)));
        assert_eq!(lost(&near, &far), [""; 0]);
        assert_eq!(lost(&near, &of("retired", json!("parent"))), [""; 0]);
        assert_eq!(lost(&far, &near), ["site: children secrets in *"]);
        assert_eq!(lost(&far, &of("reads", json!("any"))), ["site: children secrets in *"]);
    }
}
