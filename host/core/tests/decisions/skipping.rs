//! What the host skips because nothing has changed must be what it would have found by doing the work.

use proptest::prelude::*;
use serde_json::{Value, json};
use windlass_core::{
    abi::{plan::Child, report::State},
    children::{
        decide::{Action, decide},
        desired::DesiredChild,
        memo::Memo,
    },
    object::{Object, Projection, pointer},
};

use crate::{check_with, child, live, manifest, owner, seeded};

/// A child, the plan that it is in, and its parent, all as they are between two passes.
struct World {
    port: u8,
    is_outlived: bool,
    parent_uid: &'static str,
    stored: Value,
    owned: Value,
}

impl World {
    fn planned(&self, memo: &Memo) -> DesiredChild {
        let service = child("a", "Service", json!({"spec": {"port": self.port}}));
        let later =
            Child { after: vec!["a".into()], ordered_deletion: self.is_outlived, ..child("b", "ConfigMap", json!({})) };
        check_with(vec![service, later], &owner("p", self.parent_uid), memo).unwrap().children.remove(0)
    }

    fn apply(&mut self) {
        self.stored = self.planned(&Memo::default()).body_to_write();
        let marks = json!({"f:labels": {"f:windlass.dev/plugin": {}}, "f:annotations": {"f:windlass.dev/mark": {}}});
        self.owned = json!({"f:spec": {"f:port": {}}, "f:metadata": marks});
        self.owned["f:metadata"]["f:ownerReferences"][format!(r#"k:{{"uid":"{}"}}"#, self.parent_uid)] = json!({});
    }

    fn change(&mut self, what: u8, version: usize) {
        match what {
            0 => self.port ^= 1,
            1 => self.is_outlived ^= true,
            2 => self.parent_uid = if self.parent_uid == "uid" { "again" } else { "uid" },
            3 => pointer::remove(&mut self.owned, "/f:spec"),
            4 => pointer::remove(&mut self.stored, "/metadata/ownerReferences"),
            5 => pointer::remove(&mut self.stored, "/metadata/annotations"),
            6 => self.stored["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into(),
            7..=10 => self.apply(),
            _ => self.stored["status"]["seen"] = version.into(),
        }
        self.stored["metadata"]["resourceVersion"] = (version + 1).to_string().into();
    }
}

#[test]
fn a_child_is_not_compared_again_after_a_change_of_its_status_alone() {
    assert_eq!(passes(&[7, 11, 11, 3, 7, 11]), [false, true, true, false, true, true]);
}

/// Whether each pass skipped the comparison.
fn passes(changes: &[u8]) -> Vec<bool> {
    let mut world = World { port: 80, is_outlived: false, parent_uid: "uid", stored: json!({}), owned: json!({}) };
    world.apply();
    let (memo, manifest) = (Memo::default(), manifest());
    let mut earlier: Option<Object> = None;
    let pass = |(version, what): (usize, &u8)| {
        world.change(*what, version);
        let (quick, thorough) = (world.planned(&memo), world.planned(&Memo::default()));
        let object = live(&thorough, world.stored.clone(), &world.owned);
        let action = |planned, object| decide(&owner("p", world.parent_uid), planned, Some(object), |_| false);
        assert_eq!(action(&quick, &object), action(&thorough, &object), "{changes:?}");
        assert_eq!((&quick.mark, quick.body()), (&thorough.mark, thorough.body()));
        if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.substance() == object.substance()) {
            assert_eq!(
                action(&thorough, earlier),
                action(&thorough, &object),
                "a change that wakes nobody: {changes:?}"
            );
        }
        if action(&quick, &object) == Action::Nothing(State::Unchanged) {
            quick.remember_settled(&object, &manifest.controllers[0], &memo);
        }
        quick.is_known_settled(earlier.insert(object))
    };
    changes.iter().enumerate().map(pass).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn remembering_never_changes_a_decision(changes in prop::collection::vec(0..16u8, 1..20)) {
        passes(&changes);
    }
}

#[test]
fn a_projection_has_the_selected_fields_and_the_name() {
    let object = json!({
        "kind": "K", "metadata": {"name": "a", "uid": "u", "labels": {"a/b": "1", "c\"": "2", "d": "3"}},
        "spec": {"list": [{"a": 1, "b": 2}], "other": 1}, "status": {"a": {"b": 1, "c": 2}},
    });
    let select = |pointers: &[&str]| Projection::of(&Vec::from_iter(pointers.iter().map(|it| it.to_string())));
    let fields =
        ["/metadata/labels/a~1b", "/metadata/labels/c\"", "/spec/list/0/a", "/status/a/b", "/status/a", "/x/y"];
    let selected: Value = serde_json::from_str(&select(&fields).unwrap().apply(&object.to_string())).unwrap();
    let expected = json!({
        "kind": "K", "metadata": {"name": "a", "labels": {"a/b": "1", "c\"": "2"}},
        "spec": {"list": [{"a": 1, "b": 2}]}, "status": {"a": {"b": 1, "c": 2}},
    });
    assert_eq!(selected, expected);
    assert!(select(&["status.ready"]).unwrap_err().message.contains("JSON pointer such as"));
    assert!(select(&["/a"; 64]).is_ok() && select(&["/a"; 65]).is_err());
}
