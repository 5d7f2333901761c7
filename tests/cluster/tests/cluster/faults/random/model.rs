//! The parents of a round.

use fastrand::Rng;

use super::*;

/// The children that come and go, by kind and the end of their names.
pub const OPTIONAL: [(&str, &str); 4] =
    [("ConfigMap", "owned"), ("ConfigMap", "unowned"), ("Secret", "ordered"), ("Deployment", "dependent")];
/// Secrets whose `value` is written once. Every plan has them, each time with another value.
pub const STORED: [&str; 3] = ["random", "password", "key"];
/// The one of those that outlasts its parent.
pub const FOREVER: &str = "key";

#[derive(Clone, Debug)]
pub struct Parent {
    pub name: String,
    has: [bool; OPTIONAL.len()],
    value: u32,
    ordered_has_reference: bool,
    copies_sources: bool,
    patches: bool,
    /// Plans a child with a bystander's name in this mode.
    covets: Option<&'static str>,
    fail: Option<&'static str>,
}

impl Parent {
    pub fn random(name: String, rng: &mut Rng) -> Self {
        Self {
            name,
            has: OPTIONAL.map(|_| rng.u8(..3) > 0),
            value: rng.u32(..1000),
            ordered_has_reference: rng.bool(),
            copies_sources: rng.bool(),
            patches: rng.bool(),
            covets: ["apply", "delete", "create", "keep"].get(rng.usize(..8)).copied(),
            fail: ["error", "trap"].get(rng.usize(..16)).copied(),
        }
    }

    /// Without what holds pruning back for good, which would make the end depend on the way there.
    pub fn cure(&mut self) {
        self.fail = None;
        self.covets = self.covets.filter(|mode| *mode != "apply");
    }

    /// `round` begins the name of each object of the round.
    pub fn object(&self, round: &str) -> Value {
        let named = |end: &str| format!("{}-{end}", self.name);
        let data = json!({"value": self.value.to_string()});
        let [has_owned, has_unowned, ..] = self.has;
        let keys = |has: bool, end: &str| Vec::from_iter(has.then(|| named(end)));
        let optional = [
            child(config_map(&named("owned"), data.clone())),
            unowned(config_map(&named("unowned"), data.clone())).with(json!({"after": keys(has_owned, "owned")})),
            child(secret(&named("ordered"), data.clone()))
                .with(json!({"ownerReference": self.ordered_has_reference, "after": keys(has_unowned, "unowned")})),
            unowned(deployment(&named("dependent"), &format!("app:{}", self.value)))
                .with(json!({"requires": keys(has_unowned, "unowned")})),
        ];
        let mut children: Vec<_> = optional.into_iter().zip(self.has).filter_map(|(c, has)| has.then_some(c)).collect();
        children.push(
            child(secret(&named("password"), data.with(json!({"other": data["value"]}))))
                .with(json!({"initial": ["/data/value"]})),
        );
        children
            .push(child(secret(&named(FOREVER), data.clone())).with(json!({"mode": "create", "lifetime": "forever"})));
        children.extend(self.patches.then(|| {
            child(config_map(&format!("{round}-patched"), json!({&self.name: data["value"]})))
                .with(json!({"mode": "patch", "withdraw": true}))
        }));
        let coveted = child(config_map(&format!("{round}-bystander"), data));
        children.extend(self.covets.map(|mode| coveted.with(json!({"mode": mode}))));
        let sources = json!({"kind": "ConfigMap", "labels": format!("source={round}"), "childPrefix": self.name});
        let spec = json!({
            "children": children,
            "reads": Vec::from_iter(self.copies_sources.then_some(sources)),
            "random": {"kind": "Secret", "mode": "create"},
            "noBody": true,
        });
        probe(&self.name, spec.with(json!({"fail": self.fail})))
    }

    /// The names of the children that a successful pass leaves, given the names of the sources.
    pub fn children(&self, sources: &[String]) -> Vec<String> {
        let optional = OPTIONAL.iter().zip(self.has).filter_map(|((_, end), has)| has.then_some(*end));
        let copies = sources.iter().filter(|_| self.copies_sources).map(String::as_str);
        optional.chain(STORED).chain(copies).map(|end| format!("{}-{end}", self.name)).collect()
    }
}
