//! Acting on a plan in memory.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Id, NAMESPACE, Owner, Stored, id_of, reads::View};
use crate::{
    Cause, Child, Error, Lifetime, Mode, Outcome, Plan, Result, State,
    json::{merge, text},
};

const KEPT_BY_DEFAULT: [&str; 4] =
    ["Namespace", "CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim"];

pub fn failed(outcome: &Outcome) -> bool {
    matches!(outcome.state, State::Failed(_))
}

impl View<'_> {
    pub fn write(&self, plan: &Plan) -> Result<Vec<Outcome>> {
        let ids = plan.children.iter().map(|child| self.locate(child)).collect::<Result<Vec<_>>>()?;
        let keys: BTreeSet<_> = plan.children.iter().map(|child| &child.key).collect();
        if keys.len() < ids.len() || BTreeSet::from_iter(&ids).len() < ids.len() {
            return Err(Error::new(Cause::Invalid, "a key or an object is in the plan twice"));
        }
        let mut states: BTreeMap<&str, State> = BTreeMap::new();
        while states.len() < ids.len() {
            let (child, id) = (plan.children.iter().zip(&ids))
                .filter(|(child, _)| !states.contains_key(child.key.as_str()))
                .find(|(child, _)| earlier(child).all(|key| states.contains_key(key)))
                .ok_or_else(|| Error::new(Cause::Invalid, "`after` has a cycle or names no child"))?;
            let awaited = earlier(child).find(|key| matches!(states[key], State::Failed(_) | State::Blocked(_)));
            let state = awaited.map_or_else(|| self.act(child, id), |key| State::Blocked(format!("waits for {key}")));
            states.insert(&child.key, state);
        }
        let mut outcomes: Vec<_> = (plan.children.iter().zip(&ids))
            .map(|(child, id)| self.outcome(&child.key, id, states[child.key.as_str()].clone()))
            .collect();
        let held = plan.prune_nothing || outcomes.iter().any(|outcome| outcome.problem().is_some());
        for (id, stored) in self.cluster.objects.take() {
            let left = stored.owner.clone().filter(|owner| owner.parent == self.parent_id() && !ids.contains(&id));
            let pruned = !held && left.as_ref().is_some_and(|owner| owner.lifetime == Lifetime::Managed);
            if !pruned {
                self.cluster.objects.borrow_mut().insert(id.clone(), stored);
            }
            let state = if pruned { State::Deleted } else { State::Kept };
            outcomes.extend(left.map(|owner| self.outcome(&owner.key, &id, state)));
        }
        Ok(outcomes)
    }

    fn locate(&self, child: &Child) -> Result<Id> {
        let grants = if child.mode == Mode::Patch { &self.entry.patches } else { &self.entry.writes };
        let place =
            self.place(grants, text(&child.object["kind"]), child.object["metadata"]["namespace"].as_str(), false);
        let place = place.map_err(|error| error.about(format_args!("child {}", child.key)))?;
        Ok(id_of(&child.object, place.as_deref().unwrap_or(NAMESPACE)))
    }

    fn outcome(&self, key: &str, id: &Id, state: State) -> Outcome {
        let in_the_way = matches!(&state, State::Failed(error) if *error.cause() == Cause::Conflict);
        let live = self.cluster.objects.borrow().get(id).filter(|_| !in_the_way).map(|stored| stored.object.clone());
        Outcome {
            key: key.into(),
            kind: id.0.clone(),
            name: id.2.clone(),
            state,
            live: Box::new(move || Ok(live.clone())),
        }
    }

    fn act(&self, child: &Child, id: &Id) -> State {
        let failure =
            |cause: &Cause| State::Failed(Error::new(cause.clone(), format!("{} {}/{}: {cause}", id.0, id.1, id.2)));
        let mut objects = self.cluster.objects.borrow_mut();
        let live = objects.get(id).cloned();
        let controller = live.as_ref().and_then(|live| controller_uid(&live.object));
        let owner = live.as_ref().and_then(|live| live.owner.as_ref());
        let ours = owner.is_some_and(|owner| owner.parent == self.parent_id())
            || controller == Some(&self.parent["metadata"]["uid"]);
        let adoptable = child.adopt && controller.is_none() && owner.is_none();
        let (state, after) = match (child.mode, live.clone()) {
            (Mode::Keep | Mode::Delete | Mode::Patch, None) => return State::Absent,
            (Mode::Create, Some(_)) => return State::Unchanged,
            (Mode::Delete, Some(_)) if ours => (State::Deleted, None),
            (Mode::Keep | Mode::Delete, Some(_)) => return State::Kept,
            (Mode::Apply, Some(_)) if !ours && !adoptable => return failure(&Cause::Conflict),
            (Mode::Apply | Mode::Create, None) => (State::Created, Some(self.stored(child, None))),
            (Mode::Apply, Some(live)) => (State::Updated, Some(self.stored(child, Some(&live.object)))),
            (Mode::Patch, Some(mut live)) => {
                merge(&mut live.object, child.object.clone());
                (State::Updated, Some(live))
            }
        };
        if after.as_ref().map(|stored| &stored.object) == live.as_ref().map(|stored| &stored.object) {
            return State::Unchanged;
        }
        if let Some(cause) = self.cluster.failing_writes.get(&id.0) {
            return failure(cause);
        }
        match after {
            Some(stored) => objects.insert(id.clone(), stored),
            None => objects.remove(id),
        };
        state
    }

    /// The planned object, with the live one's status and initial fields.
    fn stored(&self, child: &Child, live: Option<&Value>) -> Stored {
        let mut object = child.object.clone();
        for pointer in &child.initial {
            if let Some((planned, live)) = object.pointer_mut(pointer).zip(live.and_then(|live| live.pointer(pointer)))
            {
                *planned = live.clone();
            }
        }
        if let Some(status) = live.and_then(|live| live.get("status")) {
            object["status"] = status.clone();
        }
        encode_string_data(&mut object);
        let usual =
            if KEPT_BY_DEFAULT.contains(&text(&object["kind"])) { Lifetime::Forever } else { Lifetime::Managed };
        let lifetime = child.lifetime.unwrap_or(usual);
        if lifetime != Lifetime::Forever && !child.decline_owner_reference {
            let (parent, metadata) = (&self.parent, &self.parent["metadata"]);
            object["metadata"]["ownerReferences"] = json!([{
                "apiVersion": parent["apiVersion"], "kind": parent["kind"],
                "name": metadata["name"], "uid": metadata["uid"], "controller": true,
            }]);
        }
        Stored { object, owner: Some(Owner { parent: self.parent_id(), key: child.key.clone(), lifetime }) }
    }
}

fn earlier(child: &Child) -> impl Iterator<Item = &str> {
    child.after.iter().chain(&child.requires).map(String::as_str)
}

fn controller_uid(object: &Value) -> Option<&Value> {
    let owners = object["metadata"]["ownerReferences"].as_array()?;
    owners.iter().find(|owner| owner["controller"] == true).map(|owner| &owner["uid"])
}

fn encode_string_data(object: &mut Value) {
    if let Some(Value::Object(data)) = object.as_object_mut().and_then(|fields| fields.remove("stringData")) {
        for (key, value) in data {
            object["data"][key] = json!(k8s_openapi::ByteString(text(&value).into()));
        }
    }
}
