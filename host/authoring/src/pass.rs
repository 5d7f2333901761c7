//! A dry run of a pass, put together for people: each child with its outcome and its object.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;
use windlass_core::{
    abi::{
        plan::{Mode, Subresource},
        report::{Next, Outcome, State},
    },
    children::desired::{Desired, DesiredChild},
    journal::{self, Journal},
    object::{
        Id, Kind, Object,
        mark::{self, Mark, Reading},
        owner::Owner,
        pointer,
    },
    plugin::scope::PassScope,
};
use windlass_engine::{
    ControllerSpec,
    preview::{Change, DryRun},
};

use crate::secrets::SecretValues;

pub struct FinishedPass {
    pub spec: Arc<ControllerSpec>,
    /// As it was before the pass.
    pub parent: Arc<Object>,
    pub dry_run: DryRun,
}

pub struct Child<'a> {
    pub outcome: &'a Outcome,
    /// `Kind namespace/name`, and the subresource in brackets if there is one.
    pub name: String,
    pub writes_status: bool,
    /// The keys of the children that it waits for.
    pub after: Vec<String>,
    /// As the pass leaves it. None if it does not exist or is in the way.
    pub object: Option<&'a Arc<Object>>,
}

impl FinishedPass {
    pub fn parent_kind(&self) -> &Kind {
        &self.spec.controller().parent
    }

    pub fn parent_id(&self) -> Id {
        Id::new(self.parent_kind(), &self.parent.key)
    }

    /// The parent's name, and the controller's if the plugin has several for its kind.
    pub fn title(&self) -> String {
        let controllers = self.spec.revision.manifest().controllers.iter();
        match controllers.filter(|other| other.parent.same_objects(self.parent_kind())).count() {
            1 => self.parent_id().to_string(),
            _ => format!("{} ({})", self.parent_id(), self.spec.controller().name),
        }
    }

    pub fn parent_after(&self) -> &Arc<Object> {
        let id = self.parent_id();
        let change = self.dry_run.changes.iter().find(|change| change.id == id);
        change.and_then(|change| change.after.as_ref()).unwrap_or(&self.parent)
    }

    pub fn child_changes(&self) -> impl Iterator<Item = &Change> {
        let id = self.parent_id();
        self.dry_run.changes.iter().filter(move |change| change.id != id)
    }

    pub fn failure(&self) -> Option<String> {
        self.dry_run.result.failure()
    }

    /// False for an object outside the controller's selector that needed no clean-up.
    pub fn is_relevant(&self) -> bool {
        self.spec.controller().selects(&self.parent) || !self.dry_run.changes.is_empty() || self.failure().is_some()
    }

    /// What failed other than a child.
    pub fn errors(&self) -> Vec<String> {
        let result = &self.dry_run.result;
        let error = result.outcomes.error.as_ref().map(ToString::to_string);
        let reported = result.error.as_ref().map(|error| format!("{}: {}", error.reason, error.message));
        let error = error.filter(|error| reported.as_ref().is_none_or(|reported| !reported.contains(error)));
        error.into_iter().chain(reported).collect()
    }

    /// The journal on this state of the parent: each key, with what is known of its entry.
    pub fn journal(&self, parent: &Object) -> Vec<(String, String)> {
        let annotation = journal::annotation(self.spec.plugin_name(), &self.spec.controller().name);
        Journal::read(&annotation, &self.parent_id(), parent).map(|journal| journal.describe()).unwrap_or_default()
    }

    /// None if only a change brings another pass.
    pub fn next(&self) -> Option<String> {
        match self.dry_run.result.next? {
            Next::WhenChanged => None,
            Next::After(delay) => Some(format!("after {}", humantime::format_duration(delay))),
            Next::Retry => Some("retry".to_owned()),
        }
    }

    /// The plan as the host understood it. Empty if there was none or it was refused.
    pub fn desired_children(&self) -> Vec<DesiredChild> {
        let spec = &self.spec;
        let key = &self.parent.key;
        let controller = spec.controller();
        let uid = self.parent.meta().uid.clone();
        let owner = Owner::new(spec.plugin_name(), &controller.name, &controller.parent, key, &uid);
        let scope = PassScope { parent: key, settings: &spec.revision.settings };
        let check =
            |plan| Desired::check(plan, controller, &owner, scope, spec.limits.children, &Default::default()).ok();
        self.dry_run.result.plan.as_ref().and_then(check).map(|desired| desired.children).unwrap_or_default()
    }

    pub fn children(&self) -> Vec<Child<'_>> {
        let DryRun { consulted, changes, result, .. } = &self.dry_run;
        let consulted_ids = consulted.iter().map(|(kind, object)| (Id::new(kind, &object.key), Some(object)));
        let changed = changes.iter().map(|change| (change.id.clone(), change.after.as_ref()));
        let objects: HashMap<_, _> = consulted_ids.chain(changed).collect();
        let marks: Vec<Box<Mark>> = consulted.iter().filter_map(|(_, object)| mark_of(object)).collect();
        let desired_children = self.desired_children();
        let mut planned = desired_children.iter();
        let mut children = Vec::new();
        // Outcomes come in the order of the plan; those after it have left it, and only their marks describe them.
        for outcome in &result.outcomes.children {
            let describes = |mark: &&Mark| {
                (&mark.key, &mark.child.kind, mark.child.key.name()) == (&outcome.key, &outcome.kind, &outcome.name)
            };
            let desired = planned.next();
            let part = match desired.map(|desired| (desired.options.mode, desired.options.subresource)) {
                Some((Mode::Evict, _)) => " (eviction)".into(),
                Some((_, Some(subresource))) => format!(" ({})", subresource.name()),
                _ => String::new(),
            };
            let mark = desired.map(|it| &it.mark).or_else(|| marks.iter().map(Box::as_ref).find(describes));
            let object = mark.and_then(|mark| *objects.get(&mark.child)?);
            children.push(Child {
                outcome,
                name: mark.map_or_else(
                    || format!("{} {}", outcome.kind, outcome.name),
                    |mark| format!("{}{part}", mark.child),
                ),
                writes_status: desired.is_some_and(|it| it.options.subresource == Some(Subresource::Status)),
                after: mark.map(|mark| mark.after.clone()).unwrap_or_default(),
                object: if let State::Failed(_) = outcome.state { None } else { object },
            });
        }
        children
    }

    /// The values of every Secret that the pass saw or planned, and the credentials in its settings and HTTP calls.
    pub fn secrets(&self) -> SecretValues {
        let DryRun { consulted, changes, result, .. } = &self.dry_run;
        let consulted = consulted.iter().map(|(kind, object)| (kind, object));
        let changed = changes
            .iter()
            .flat_map(|change| change.before.iter().chain(&change.after).map(|object| (&change.kind, object)));
        let mut values = SecretValues::default();
        for (kind, object) in [(self.parent_kind(), &self.parent)].into_iter().chain(consulted).chain(changed) {
            if kind.is("", "Secret") {
                values.learn(&object.value());
            }
        }
        for child in result.plan.iter().flat_map(|plan| &plan.children) {
            values.learn(&serde_json::from_str(&child.object).unwrap_or_default());
        }
        values.masker.learn_credentials(self.spec.revision.settings.value());
        for credential in &result.credentials {
            values.masker.learn(credential);
        }
        for (request, answer) in &self.dry_run.calls {
            values.masker.learn_call(request, answer.as_ref().ok());
        }
        for object in [&self.parent].into_iter().chain(self.dry_run.consulted.iter().map(|(_, object)| object)) {
            values.masker.exempt(&format!("{} {}", object.key, object.meta().uid));
        }
        values
    }
}

impl Child<'_> {
    /// Why it failed or is blocked.
    pub fn message(&self) -> Option<&str> {
        match &self.outcome.state {
            State::Blocked(why) => Some(why),
            State::Failed(failure) => {
                let unnamed = failure.message.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix(": "));
                Some(unnamed.unwrap_or(&failure.message))
            }
            _ => None,
        }
    }
}

pub fn mark_of(object: &Object) -> Option<Box<Mark>> {
    match object.meta().mark().clone() {
        Reading::Mark(mark) => Some(mark),
        Reading::Nothing | Reading::UnknownVersion => None,
    }
}

/// The object without the fields that an API server assigns.
pub fn stated(object: &Object) -> Value {
    let mut value = object.value();
    for field in ["uid", "resourceVersion", "generation", "creationTimestamp"] {
        pointer::remove(&mut value, &pointer::join("/metadata", field));
    }
    value
}

/// Removes the label and the annotation by which the host knows its children.
pub fn unmark(object: &mut Value) {
    for (map, name) in [("/metadata/labels", mark::LABEL), ("/metadata/annotations", mark::ANNOTATION)] {
        pointer::remove(object, &pointer::join(map, name));
        if object.pointer(map).and_then(Value::as_object).is_some_and(|map| map.is_empty()) {
            pointer::remove(object, map);
        }
    }
}
