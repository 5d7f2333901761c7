use proptest::prelude::*;
use serde_json::{Value, json};
use windlass_core::{
    abi::{
        plan::{Child, Lifetime, Mode},
        report::State,
    },
    children::decide::{Action, DeleteReason, decide, may_delete},
    object::{Id, Key, Object, mark::ANNOTATION},
};

use crate::{child, desired, owner, seeded};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Marked {
    Not,
    ByUs,
    ByAnotherParent,
    ByAnotherController,
    ByCopy,
    ByNewerHost,
    Garbled,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Controlled {
    Not,
    ByParent,
    ByNamesake,
    ByOther,
}

#[derive(Clone, Debug)]
struct Found {
    marked: Marked,
    controlled: Controlled,
    lifetime: Lifetime,
    had_reference: bool,
}

fn lifetimes() -> impl Strategy<Value = Lifetime> {
    prop::sample::select(vec![Lifetime::Managed, Lifetime::Parent, Lifetime::Forever])
}

fn found() -> impl Strategy<Value = Found> {
    use Marked::*;
    let marks =
        prop::sample::select(vec![Not, ByUs, ByUs, ByAnotherParent, ByAnotherController, ByCopy, ByNewerHost, Garbled]);
    let controls =
        prop::sample::select(vec![Controlled::Not, Controlled::ByParent, Controlled::ByNamesake, Controlled::ByOther]);
    (marks, controls, lifetimes(), any::<bool>()).prop_map(|(marked, controlled, lifetime, had_reference)| Found {
        marked,
        controlled,
        lifetime,
        had_reference,
    })
}

impl Found {
    fn object(&self) -> (Id, Object) {
        let wanted = desired(child("a", "ConfigMap", json!({})));
        let (mut marker, mut id) = (owner("p", "uid"), wanted.id().clone());
        match self.marked {
            Marked::ByAnotherParent => marker = owner("q", "other"),
            Marked::ByAnotherController => marker.controller = "second".into(),
            Marked::ByCopy => id.key = Key::new("home", "original"),
            _ => {}
        }
        let mark = marker.mark(id, "a".into(), self.lifetime, Vec::new(), self.had_reference).text();
        let annotation = match self.marked {
            Marked::Not => Value::Null,
            Marked::ByNewerHost => mark.replace("\"v\":1", "\"v\":2").into(),
            Marked::Garbled => mark[..mark.len() / 2].into(),
            _ => mark.into(),
        };
        let references = match self.controlled {
            Controlled::Not => vec![],
            Controlled::ByParent => vec![owner("p", "uid").reference],
            Controlled::ByNamesake => vec![owner("p", "earlier").reference],
            Controlled::ByOther => vec![owner("q", "other").reference],
        };
        let metadata = json!({"name": "a", "namespace": "home", "annotations": {ANNOTATION: annotation}, "ownerReferences": references});
        (wanted.id().clone(), Object::from_value(&json!({"metadata": metadata}), &wanted.kind).unwrap())
    }

    fn is_ours(&self) -> bool {
        match self.marked {
            Marked::ByUs => self.controlled != Controlled::ByOther,
            Marked::Not | Marked::ByCopy | Marked::Garbled => self.controlled == Controlled::ByParent,
            _ => false,
        }
    }

    fn is_nobodys(&self) -> bool {
        matches!(self.marked, Marked::Not | Marked::ByCopy | Marked::Garbled) && self.controlled == Controlled::Not
    }

    fn may_delete(&self, grounds: DeleteReason) -> bool {
        let (id, object) = self.object();
        may_delete(&owner("p", "uid"), &id, &object, grounds).is_ok()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_host_deletes_by_itself_exactly_what_its_own_mark_allows(found in found()) {
        let proved = found.marked == Marked::ByUs && found.is_ours();
        let mortal = proved && found.lifetime != Lifetime::Forever;
        prop_assert_eq!(found.may_delete(DeleteReason::Pruned), proved && found.lifetime == Lifetime::Managed);
        prop_assert_eq!(found.may_delete(DeleteReason::ParentDeleted), mortal);
        prop_assert_eq!(found.may_delete(DeleteReason::ParentDeselected), proved && found.lifetime == Lifetime::Managed);
    }

    #[test]
    fn a_plan_deletes_only_what_is_ours_and_a_forever_child_only_in_so_many_words(
        found in found(), lifetime in lifetimes(), explicit: bool,
    ) {
        let counts = if found.marked == Marked::ByUs && !explicit { found.lifetime } else { lifetime };
        prop_assert_eq!(found.may_delete(DeleteReason::Planned { lifetime, explicit }), found.is_ours() && counts != Lifetime::Forever);
    }

    #[test]
    fn an_object_is_written_only_if_it_is_ours_or_nobodys_and_adopted(found in found(), adopt: bool, create: bool) {
        let mode = if create { Mode::Create } else { Mode::Apply };
        let wanted = desired(Child { adopt, mode, ..child("a", "ConfigMap", json!({})) });
        let allowed = found.is_ours() || (adopt && found.is_nobodys());
        match decide(&owner("p", "uid"), &wanted, Some(&found.object().1), |_| false) {
            Action::Nothing(State::Failed(_)) => prop_assert!(!allowed && !create),
            Action::Nothing(state) => prop_assert!(create && state == State::Unchanged),
            Action::Update(_) => prop_assert!(allowed && !create),
            Action::CorrectMetadata => prop_assert!(allowed && create),
            other => prop_assert!(false, "{other:?}"),
        }
    }
}

#[test]
fn the_stored_forms_are_fixed() {
    let wanted = desired(child("a", "ConfigMap", json!({"data": {"k": "v"}})));
    let desired =
        r#"{"apiVersion":"v1","data":{"k":"v"},"kind":"ConfigMap","metadata":{"name":"a","namespace":"home"}}"#;
    let expected = json!({
        "v": 1, "plugin": "web", "controller": "site", "parent": "example.com/Site/home/p", "child": "/ConfigMap/home/a",
        "key": "a", "lifetime": "managed", "ownerReference": true, "hash": windlass_core::text::short_hash(desired.as_bytes()),
    });
    assert_eq!(json!(wanted.mark), expected);
    let parent = windlass_core::text::short_hash(b"example.com/Site/home/p");
    assert_eq!(owner("p", "uid").patch_manager(true), format!("windlass/web/site/{parent}/withdraw"));
}
