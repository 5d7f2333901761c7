//! The objects in memory, and how one pass reads them.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{journal::Entries, selector::selects};
use crate::{
    duration::Duration,
    error::{Cause, Error, Result},
    host::{Host, Level, Listed, Selection},
    http::{Request, Response},
    json::text,
    manifest::{Grant, Scope},
};

/// The namespace of objects that name none.
pub const NAMESPACE: &str = "default";

/// Kind, namespace and name. A cluster-scoped object is filed under [`NAMESPACE`].
pub type Id = (String, String, String);
type Server = Box<dyn Fn(&Request) -> Result<Response>>;

pub fn id_of(object: &Value, namespace: &str) -> Id {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str().unwrap_or(namespace);
    (text(&object["kind"]).into(), namespace.into(), text(&metadata["name"]).into())
}

/// All that a test has set up for a pass to read.
#[derive(Default)]
pub struct Store {
    pub objects: BTreeMap<Id, Value>,
    /// Which of the objects are the parent's children, by key.
    pub children: BTreeMap<String, Id>,
    pub failing_reads: BTreeMap<String, Cause>,
    pub server: Option<Server>,
    pub now: Timestamp,
    pub random: Cell<u8>,
    pub logs: RefCell<Vec<String>>,
    pub journal: Entries,
    /// Each with when it was kept, and for how long.
    pub logins: RefCell<BTreeMap<String, (String, Timestamp, Duration)>>,
}

pub struct View<'a> {
    pub store: &'a Store,
    pub reads: Vec<Grant>,
    pub token_audiences: Vec<String>,
    pub parent: Value,
    pub settings: Value,
}

impl View<'_> {
    /// The namespace in which a grant lets the kind be used, or none for all of them.
    pub fn namespace_for(
        &self,
        grants: &[Grant],
        kind: &str,
        wanted: Option<&str>,
        all: bool,
    ) -> Result<Option<String>> {
        let home = self.parent["metadata"]["namespace"].as_str();
        let allowed = grants.iter().filter(|grant| grant.resource.kind == kind).find_map(|grant| {
            let only = match &grant.scope {
                _ if !grant.resource.namespaced => return Some(Some(NAMESPACE)),
                Scope::Setting(name) => self.settings[name].as_str().or(wanted).or(Some(NAMESPACE)),
                Scope::Parent => home,
                Scope::Any => None,
            };
            match only {
                Some(only) => (!all && wanted.is_none_or(|wanted| wanted == only)).then_some(Some(only)),
                None => Some(wanted.or(home).filter(|_| !all)),
            }
        });
        let undeclared = || Error::new(Cause::NotDeclared, format!("the controller does not declare {kind} there"));
        Ok(allowed.ok_or_else(undeclared)?.map(Into::into))
    }

    fn select(&self, selection: &Selection, name: Option<&str>) -> Result<Vec<Value>> {
        let Selection { kind, namespace, all_namespaces, labels, .. } = selection;
        let place = self.namespace_for(&self.reads, kind, namespace.as_deref(), *all_namespaces)?;
        if let Some(cause) = self.store.failing_reads.get(kind) {
            return Err(Error::new(cause.clone(), format!("{kind}: {cause}")));
        }
        let found = self.store.objects.iter().filter(|(id, stored)| {
            let named = id.0 == *kind && name.is_none_or(|name| name == id.2);
            let placed = place.as_ref().is_none_or(|place| *place == id.1);
            named && placed && selects(labels.as_deref().unwrap_or_default(), &stored["metadata"]["labels"])
        });
        let shown = |whole: &Value| match selection.metadata_only {
            true => json!({"apiVersion": whole["apiVersion"], "kind": kind, "metadata": whole["metadata"]}),
            false => whole.clone(),
        };
        Ok(found.map(|(_, stored)| selected(shown(stored), selection.pointers.as_deref())).collect())
    }
}

fn selected(mut object: Value, pointers: Option<&[String]>) -> Value {
    fn prune(value: &mut Value, place: &str, pointers: &[&str]) {
        if let Some(members) = value.as_object_mut().filter(|_| !pointers.contains(&place)) {
            members.retain(|name, member| {
                let place = format!("{place}/{}", name.replace('~', "~0").replace('/', "~1"));
                prune(member, &place, pointers);
                pointers.iter().any(|pointer| format!("{pointer}/").starts_with(&format!("{place}/")))
            });
        }
    }
    if let Some(pointers) = pointers {
        let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        prune(&mut object, "", &Vec::from_iter(pointers.iter().map(String::as_str).chain(identity)));
    }
    object
}

impl Host for View<'_> {
    fn get(&self, selection: &Selection, name: &str) -> Result<Option<Value>> {
        Ok(self.select(selection, Some(name))?.pop())
    }

    fn list(&self, selection: &Selection) -> Result<Listed> {
        Ok(Box::new(self.select(selection, None)?.into_iter().map(Ok)))
    }

    fn child(&self, key: &str) -> Result<Option<Value>> {
        Ok(self.children()?.into_iter().find(|(each, _)| each == key).map(|(_, object)| object))
    }

    fn children(&self) -> Result<Vec<(String, Value)>> {
        let existing = |(key, id): (&String, &Id)| Some((key.clone(), self.store.objects.get(id)?.clone()));
        Ok(self.store.children.iter().filter_map(existing).collect())
    }

    fn send(&self, request: Request) -> Result<Response> {
        let denied = || Error::new(Cause::NotDeclared, format!("{} is not an allowed origin", request.url));
        let answer = self.store.server.as_ref().ok_or_else(denied)?(&request);
        self.store.journal.note_call(&request, &answer);
        answer
    }

    fn token(&self, account: &str, audience: &str) -> Result<String> {
        if !self.token_audiences.iter().any(|declared| declared == audience) {
            return Err(Error::new(Cause::NotDeclared, format!("the audience {audience:?} is not declared")));
        }
        Ok(format!("token.{account}.{audience}"))
    }

    fn login(&self, key: &str) -> Result<Option<String>> {
        let kept = self.store.logins.borrow().get(key).cloned();
        let age = |since| self.now().duration_since(since).as_millis();
        Ok(kept.filter(|(_, since, lifetime)| age(*since) < lifetime.as_millis().into()).map(|(value, ..)| value))
    }

    fn keep_login(&self, key: &str, value: &str, lifetime: Duration) -> Result {
        self.store.logins.borrow_mut().insert(key.into(), (value.into(), self.now(), lifetime));
        Ok(())
    }

    fn forget_login(&self, key: &str) -> Result {
        self.store.logins.borrow_mut().remove(key);
        Ok(())
    }

    fn log(&self, _: Level, message: &str, fields: Vec<(String, String)>) {
        let fields: String = fields.iter().map(|(name, value)| format!(" {name}={value}")).collect();
        self.store.logs.borrow_mut().push(format!("{message}{fields}"));
    }

    /// Counts up, so that tests repeat.
    fn random_bytes(&self, count: usize) -> Vec<u8> {
        let counter = &self.store.random;
        (0..count).map(|_| counter.replace(counter.get().wrapping_add(1))).collect()
    }

    fn now(&self) -> Timestamp {
        self.store.now
    }
}
